// ThreadSanitizer cannot see what kernels read and write. Here plain C++ stands in for them, so
// that it checks every ordering on which they rely.
#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <numeric>
#include <thread>
#include <vector>

#include "runtime/threads/team.h"
#include "support/random.h"

namespace innertile {
namespace {

constexpr int kStages = 3;

// Each chunk reads all that the stage before it wrote, and uses its thread's scratch.
class StagedWork final : public Work {
 public:
  StagedWork(int stage_chunks, int threads)
      : stage_chunks_(stage_chunks), results_(kStages * stage_chunks), scratch_(threads) {}

  [[nodiscard]] int Chunks() const override { return kStages * stage_chunks_; }
  [[nodiscard]] int Prerequisites(int chunk) const override {
    return chunk - (chunk % stage_chunks_);
  }

  void Run(int chunk, int thread) override {
    ++scratch_.at(thread);
    // Lets other threads in, on any number of cores, and outlasts their spinning.
    if (chunk % 5 == 0) usleep(chunk % 35 == 5 ? 200 : 1);
    const auto stage = results_.begin() + Prerequisites(chunk);
    results_[chunk] +=
        chunk < stage_chunks_ ? 1 : std::accumulate(stage - stage_chunks_, stage, int64_t{0});
  }

  void ExpectEachChunkRanOnce() const {
    int64_t expected = 1;
    for (int chunk = 0; chunk < Chunks(); ++chunk) {
      ASSERT_EQ(results_[chunk], expected) << "chunk " << chunk << " of " << Chunks();
      if ((chunk + 1) % stage_chunks_ == 0) expected *= stage_chunks_;
    }
  }

  [[nodiscard]] bool WasShared() const { return scratch_[0] < Chunks(); }

 private:
  int stage_chunks_;
  std::vector<int64_t> results_;
  std::vector<int> scratch_;
};

void Lend(void* /*context*/, int32_t threads, void (*work)(void*), void* argument) {
  std::vector<std::jthread> lent(threads);
  for (std::jthread& thread : lent) thread = std::jthread(work, argument);
}

// Gives how many calls had help.
int MakeCalls(int calls, uint64_t seed, bool lends) {
  test::Random random(seed);
  const auto up_to = [&](int most) { return static_cast<int>(random.Between(1, most)); };
  int shared = 0;
  for (int call = 0; call < calls; ++call) {
    if (up_to(20) == 1) usleep(1000);  // The workers fall asleep.
    const Team team({.count = up_to(9),
                     .cores = up_to(8),
                     .parallel_for = lends ? Lend : nullptr,
                     .is_brief = up_to(4) == 1});
    StagedWork work(up_to(12), team.Size());
    team.Run(work);
    work.ExpectEachChunkRanOnce();
    shared += work.WasShared() ? 1 : 0;
  }
  return shared;
}

TEST(Scheduler, OrdersStagesAndCallsOnThePool) { EXPECT_GT(MakeCalls(1000, 1, false), 0); }

TEST(Scheduler, OrdersStagesOnLentThreads) { EXPECT_GT(MakeCalls(100, 2, true), 0); }

TEST(Scheduler, PassesThePoolFromCallerToCaller) {
  std::array<int, 4> shared = {};
  {
    std::array<std::jthread, shared.size()> callers;
    for (size_t i = 0; i < callers.size(); ++i) {
      callers[i] = std::jthread([&, i] { shared[i] = MakeCalls(300, 3 + i, false); });
    }
  }
  EXPECT_GT(std::accumulate(shared.begin(), shared.end(), 0), 0);
}

}  // namespace
}  // namespace innertile
