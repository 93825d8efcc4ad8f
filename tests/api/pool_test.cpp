// The library's own threads: when they start, how they rest, and what fork does to them.
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <ctime>
#include <thread>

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
  if (kSanitized) GTEST_SKIP() << "sanitizers do not support new threads after fork";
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
  if (kSanitized) GTEST_SKIP() << "sanitizers do not support new threads after fork";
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

}  // namespace
}  // namespace innertile::test
