// The library's own threads: when they start, how they rest, and what fork and exit do to them.
#include <gtest/gtest.h>

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "support/process.h"
#include "support/product.h"

namespace innertile::test {
namespace {

TEST(ProcessPool, IsNotStartedForSmallSerialOrLentWork) {
  InFreshProcess([] {
    const int64_t before = ProcessStatus("Threads");
    EXPECT_TRUE(Verify({.shape = {8, 8, 8}, .threads = 4}));
    EXPECT_TRUE(Verify({.shape = {300, 300, 300}, .packed = true, .threads = 1}));
    EXPECT_TRUE(Verify({.shape = {300, 300, 300}, .threads = 4, .way = Way::kJobInTurn}));
    EXPECT_EQ(ProcessStatus("Threads"), before);
    EXPECT_TRUE(Verify({.shape = {300, 300, 300}, .threads = 2}));
    EXPECT_GT(ProcessStatus("Threads"), before);
  });
}

// This counts the CPU's time, not the clock's, so load on the machine cannot fail it.
TEST(ProcessPool, SleepsWhenIdle) {
  InFreshProcess([] {
    Product product({.shape = {512, 512, 512}, .threads = 4});
    ASSERT_TRUE(Succeeded(Multiply(product.Start())));
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(std::chrono::seconds(1));
    EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 100);
  });
}

TEST(ProcessFork, AChildAndAGrandchildMultiplyOnThreads) {
  if (IsSanitized()) GTEST_SKIP() << "sanitizers do not support new threads after fork";
  Product product({.shape = {512, 512, 512}, .packed = true, .threads = 2});
  const Bytes expected = product.ResultBits();
  const auto multiply = [&] {
    if (product.ResultBits() != expected) return 1;
    return ProcessStatus("Threads") > 1 ? 0 : 2;
  };
  EXPECT_EQ(InForkedChild(multiply), 0);
  EXPECT_EQ(InForkedChild([&] { return multiply() != 0 ? 3 : InForkedChild(multiply); }), 0);
  EXPECT_TRUE(SameBits(product.ResultBits(), expected));
}

// Whatever locks the other threads hold at the fork stay locked in the child.
TEST(ProcessFork, WhileOtherThreadsMultiply) {
  if (IsSanitized()) GTEST_SKIP() << "sanitizers do not support new threads after fork";
  const Case spec = {.shape = {150, 150, 150}, .threads = 3};
  std::atomic<bool> done = false;
  OnThreads(3, [&](int i) {
    Product product(spec);
    const Bytes expected = product.ResultBits();
    if (i > 0) {
      const innertile_problem problem = product.Start();
      while (!done) ASSERT_TRUE(Succeeded(Multiply(problem)));
      EXPECT_TRUE(SameBits(product.c.Bits(), expected));
      return;
    }
    for (int round = 0; round < 30 && !HasFailure(); ++round) {
      EXPECT_EQ(InForkedChild([&] { return product.ResultBits() == expected ? 0 : 1; }), 0);
    }
    done = true;
  });
}

// A lock on the trace holds the first call up.
TEST(ProcessFork, DuringAnotherThreadsFirstCall) {
  InFreshProcess([] {
    using std::chrono_literals::operator""ms;
    const std::string path = testing::TempDir() + "innertile-trace-" + std::to_string(getpid());
    const int file = open(path.c_str(), O_RDWR | O_CREAT, 0600);
    ASSERT_EQ(flock(file, LOCK_EX), 0);
    setenv("INNERTILE_TRACE", path.c_str(), 1);
    OnThreads(3, [&](int i) {
      std::this_thread::sleep_for(i * 150ms);
      if (i == 0) EXPECT_NE(innertile_target(), nullptr);
      if (i == 1) EXPECT_EQ(InForkedChild([] { return innertile_target() == nullptr ? 1 : 0; }), 0);
      if (i == 2) EXPECT_EQ(flock(file, LOCK_UN), 0);
    });
    unlink(path.c_str());
  });
}

// A worker that stayed would end the test by its alarm.
TEST(ProcessPool, EndsAfterItsLastCallerAndStartsAgain) {
  InFreshProcess([] {
    OnThreads(1, [](int) {});  // a sanitizer may start a thread of its own with the first
    const int64_t before = ProcessStatus("Threads");
    for (int round = 0; round < 2; ++round) {
      OnThreads(1, [&](int) {
        EXPECT_TRUE(Verify({.shape = {300, 300, 300}, .threads = 3}));
        EXPECT_GE(ProcessStatus("Threads"), before + 3);
      });
      while (ProcessStatus("Threads") > before) usleep(1000);
    }
  });
}

// The main thread's thread_local objects are gone by then, the tests' own too.
void MultiplyAtTheEnd() {
  constexpr int64_t kSize = 200;
  const std::vector<float> ones(kSize * kSize, 1);
  std::vector<float> c(ones.size());
  innertile_problem problem = innertile_problem_init();
  problem.m = problem.n = problem.k = kSize;
  problem.a = problem.b = {ones.data(), INNERTILE_F32, 1, kSize};
  problem.c = {c.data(), INNERTILE_F32, kSize, 1};
  problem.threads = 3;
  const char* plan = nullptr;
  const bool right = innertile_matmul(&problem) == INNERTILE_OK && c.back() == kSize &&
                     innertile_explain(&problem, &plan) == INNERTILE_OK &&
                     std::string_view(plan).starts_with("shape=200x200x200");
  std::fputs(right ? "right " : "wrong ", stderr);
}

TEST(ProcessExit, DestructorsOfThreadsAndOfTheProcessMayMultiply) {
  InFreshProcess(
      [] {
        std::atexit(MultiplyAtTheEnd);
        MultiplyAtTheEnd();
        pthread_key_t key;
        ASSERT_EQ(pthread_key_create(&key, [](void*) { MultiplyAtTheEnd(); }), 0);
        OnThreads(1, [&](int) {
          pthread_setspecific(key, &key);
          MultiplyAtTheEnd();
        });
      },
      "^right right right right $");
}

TEST(ProcessExit, WhileAnotherThreadMultiplies) {
  InFreshProcess([] {
    static std::atomic<int> calls = 0;
    // Registered first, so it runs last: the thread must still get through a whole call.
    std::atexit([] {
      for (const int last = calls + 2; calls < last;) std::this_thread::yield();
    });
    std::thread([] {
      Product product({.shape = {200, 200, 200}, .threads = 3});
      const innertile_problem problem = product.Start();
      for (;; ++calls) {
        if (innertile_matmul(&problem) != INNERTILE_OK) std::abort();
      }
    }).detach();
    while (calls == 0) std::this_thread::yield();
  });
}

}  // namespace
}  // namespace innertile::test
