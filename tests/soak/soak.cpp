// soak_test SECONDS [SEED]: the property tests, beside a busy loop, in one short-lived process
// after another. Each takes a random target, and its callers start, fork and exit at random.
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <new>
#include <string>
#include <thread>
#include <vector>

#include "model/target.h"
#include "quantized/mixture.h"
#include "support/contracts.h"
#include "support/process.h"

namespace innertile::test {
namespace {

// In memory that all the processes share.
struct Tally {
  std::atomic<int64_t> cases;
  std::atomic<int64_t> callers;
  std::atomic<int64_t> forks;
  std::atomic<int64_t> early_exits;
  std::atomic<int64_t> failures;
};
Tally* tally = nullptr;

uint64_t AnySeed(Choices& choose) {
  const uint64_t high = choose.Between(0, INT32_MAX);
  return high << 31 | choose.Between(0, INT32_MAX);
}

void Fail(const std::string& what) {
  std::fprintf(stderr, "soak: %s\n", what.c_str());
  ++tally->failures;
}

void RunCases(Choices& choose, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const testing::AssertionResult result = choose.OneIn(3)
                                                ? AnyLayerKeepsTheContracts(choose)
                                                : AnyDenseProductKeepsTheContracts(choose);
    if (!result) Fail(result.message());
    ++tally->cases;
  }
}

void RunProcess(uint64_t seed, int generation);

// `ends_the_process` is true of at most one caller, since two may not call exit() at once.
void RunCaller(uint64_t seed, int generation, bool ends_the_process) {
  Choices choose(seed);
  ++tally->callers;
  for (int64_t rounds = choose.Between(1, 6); rounds > 0; --rounds) {
    // From no pause to one in which the pool falls asleep.
    usleep(choose.OneOf(std::array{0, 0, 50, 400, 2000}));
    if (generation < 2 && choose.OneIn(10)) {
      ++tally->forks;
      RunProcess(AnySeed(choose), generation + 1);
    }
    RunCases(choose, choose.Between(0, 8));
    if (choose.OneIn(20)) innertile_set_num_threads(static_cast<int32_t>(choose.Between(0, 6)));
  }
  if (!ends_the_process) return;
  ++tally->early_exits;
  std::exit(0);
}

void RunProcess(uint64_t seed, int generation) {
  const int status = InForkedChild([&]() -> int {
    Choices choose(seed);
    const int callers = static_cast<int>(choose.Between(1, generation == 0 ? 6 : 2));
    const int64_t leaver = choose.OneIn(3) ? choose.Between(0, callers - 1) : -1;
    OnThreads(callers, [&](int i) { RunCaller(Random(seed + i).Bits(), generation, i == leaver); });
    std::exit(0);
  });
  if (status != 0) Fail("a process crashed or hung");
}

innertile_status PlanEveryType() {
  for (const Types& types : KernelTypes()) {
    innertile_problem problem = innertile_problem_init();
    problem.m = problem.n = problem.k = 1;
    problem.a.type = types.a;
    problem.b.type = types.b;
    problem.c.type = types.c;
    const char* plan = nullptr;
    if (const auto status = innertile_explain(&problem, &plan); status != INNERTILE_OK)
      return status;
  }
  return INNERTILE_OK;
}

// A child asks, so that this process never starts the library.
std::vector<std::string> UsableTargets() {
  std::vector<std::string> names;
  for (const Target& target : Targets()) {
    const std::string name(target.name);
    setenv("INNERTILE_TARGET", name.c_str(), 1);
    const int status = InForkedChild(PlanEveryType);
    if (status != INNERTILE_UNSUPPORTED) names.push_back(name);
  }
  return names;
}

int Soak(std::chrono::seconds duration, uint64_t seed) {
  const std::vector<std::string> targets = UsableTargets();
  if (targets.empty()) Fail("no target runs here");
  const std::jthread busy([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
    }
  });
  const auto end = std::chrono::steady_clock::now() + duration;
  const uint64_t first_seed = seed;
  for (; tally->failures == 0 && std::chrono::steady_clock::now() < end; ++seed) {
    Choices choose(seed);
    const std::string target = choose.OneOf(targets);
    setenv("INNERTILE_TARGET", target.c_str(), 1);
    RunProcess(AnySeed(choose), 0);
    if (tally->failures > 0)
      Fail("on " + target + "; to repeat, give seed " + std::to_string(seed));
  }
  std::printf("soak: from seed %" PRIu64 ", %" PRId64 " cases on %zu targets, by %" PRId64
              " callers in %" PRIu64 " processes; %" PRId64 " forks, %" PRId64 " early exits, %s\n",
              first_seed, tally->cases.load(), targets.size(), tally->callers.load(),
              seed - first_seed, tally->forks.load(), tally->early_exits.load(),
              tally->failures == 0 ? "no failure" : "FAILED");
  return tally->failures == 0 && tally->cases > 0 ? 0 : 1;
}

}  // namespace
}  // namespace innertile::test

int main(int argc, char** argv) {
  namespace test = innertile::test;
  const int64_t seconds = argc == 2 || argc == 3 ? std::strtoll(argv[1], nullptr, 10) : 0;
  if (seconds <= 0) {
    std::fputs("usage: soak_test SECONDS [SEED]\n", stderr);
    return 2;
  }
  void* shared =
      mmap(nullptr, sizeof(test::Tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) {
    std::perror("soak: mmap");
    return 1;
  }
  test::tally = new (shared) test::Tally{};
  // Runs that start at different times share no seed.
  const uint64_t seed =
      argc == 3 ? std::strtoull(argv[2], nullptr, 10) : std::time(nullptr) * uint64_t{1'000'000};
  return test::Soak(std::chrono::seconds(seconds), seed);
}
