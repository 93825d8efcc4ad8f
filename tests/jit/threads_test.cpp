// The JIT and its kernels beside fork and the pool.
#include <gtest/gtest.h>

#include <atomic>
#include <thread>
#include <vector>

#include "jit/operands.h"
#include "model/kernel_descriptor.h"
#include "support/process.h"

namespace innertile::test {
namespace {

TEST(JitFork, WaitsOnlyForTheCompilesInHand) {
  constexpr int kThreads = 4;
  constexpr int kMostCompiles = 200;
  std::atomic<int> begun = 0;
  std::atomic<bool> forked = false;
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; !forked && (i = begun++) < kMostCompiles;) {
        const JitKernel kernel(StaticProblem(3, 11, 1000 + i));
      }
    });
  }
  while (begun <= kThreads) std::this_thread::yield();
  const int begun_at_fork = InForkedChild([&] { return begun.load(); });
  forked = true;
  EXPECT_GT(begun_at_fork, kThreads);
  EXPECT_LT(begun_at_fork, kMostCompiles);
}

// How many threads a run on two starts.
int64_t ThreadsStartedBy(const innertile_kernel* kernel) {
  Operands operands(innertile_jit_problem_init(), 100, 100, 100);
  operands.call.threads = 2;
  const int64_t before = ProcessStatus("Threads");
  EXPECT_EQ(innertile_kernel_run(kernel, &operands.call), INNERTILE_OK);
  EXPECT_EQ(operands.WrongResults(), 0);
  return ProcessStatus("Threads") - before;
}

const innertile_kernel* CompileWithBudget(int64_t stack_budget) {
  innertile_jit_problem problem = innertile_jit_problem_init();
  problem.stack_budget = stack_budget;
  const innertile_kernel* kernel = nullptr;
  EXPECT_EQ(innertile_jit_compile(&problem, &kernel), INNERTILE_OK);
  return kernel;
}

TEST(JitStacks, ALargeBudgetGetsWorkersOfItsOwnWhichThenServeAll) {
  InFreshProcess([] {
    const innertile_kernel* small = CompileWithBudget(32768);
    const innertile_kernel* large = CompileWithBudget(4 << 20);
    EXPECT_EQ(ThreadsStartedBy(small), 1);
    EXPECT_EQ(ThreadsStartedBy(large), 1);
    EXPECT_EQ(ThreadsStartedBy(small), 0);
    EXPECT_EQ(ThreadsStartedBy(large), 0);
  });
}

TEST(JitStacks, ADescriptorOfVersion1CountsAsLarge) {
  InFreshProcess([] {
    const innertile_kernel* small = CompileWithBudget(32768);
    KernelDescriptor earlier = *reinterpret_cast<const KernelDescriptor*>(small);
    earlier.version = 1;
    EXPECT_EQ(ThreadsStartedBy(small), 1);
    EXPECT_EQ(ThreadsStartedBy(reinterpret_cast<const innertile_kernel*>(&earlier)), 1);
  });
}

}  // namespace
}  // namespace innertile::test
