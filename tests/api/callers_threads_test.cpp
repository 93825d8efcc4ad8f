// Jobs and parallel_for: the ways in where the caller brings the threads.
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>

#include "support/product.h"

namespace innertile::test {
namespace {

size_t JobSize(const innertile_problem& problem) {
  size_t bytes = 0;
  EXPECT_TRUE(Succeeded(innertile_job_size(&problem, &bytes)));
  return bytes;
}

testing::AssertionResult RunJob(const innertile_problem& problem, std::byte* scratch, size_t bytes,
                                int callers) {
  innertile_job* job = nullptr;
  testing::AssertionResult result =
      Succeeded(innertile_job_prepare(&problem, scratch, bytes, &job));
  if (result) OnThreads(callers, [job](int) { innertile_job_work(job); });
  return result;
}

using CallersThreads = TypesTest;
INSTANTIATE_TEST_SUITE_P(, CallersThreads, testing::ValuesIn(KernelTypes()),
                         testing::PrintToStringParamName());

TEST_P(CallersThreads, EveryWayGivesTheSameBits) {
  for (const Shape& shape :
       {Shape{3, 5, 7}, Shape{40, 70, 2100}, Shape{1, 300, 700}, Shape{2, 3, 40000}}) {
    for (const bool packed : {false, true}) {
      Product product(WithEpilogue({.types = GetParam(),
                                    .shape = shape,
                                    .packed = packed,
                                    .threads = 4,
                                    .values = Values::kRandom}));
      const Bytes expected = product.ResultBits();
      ASSERT_TRUE(product.IsRight());
      for (const Way way : kWays) {
        product.spec.way = way;
        ASSERT_TRUE(SameBits(product.ResultBits(), expected)) << product.spec;
      }
    }
  }
}

// The one scratch is misaligned, and each job finds in it what the last one left.
TEST_P(CallersThreads, AJobTakesFewerOrMoreCallersThanItsThreads) {
  for (const Shape& shape : {Shape{130, 150, 300}, Shape{2, 3, 40000}}) {
    Product product({.types = GetParam(), .shape = shape, .beta = 1, .threads = 3});
    const Bytes expected = product.ResultBits();
    const size_t bytes = JobSize(product.Start());
    const GuardedBuffer scratch(bytes + 1);
    for (const int callers : {1, 2, 12}) {
      ASSERT_TRUE(RunJob(product.Start(), scratch.data() + (callers % 2), bytes, callers));
      ASSERT_TRUE(SameBits(product.c.Bits(), expected)) << callers << " callers: " << product.spec;
    }
  }
}

// A smaller M may get a plan with more scratch, such as one that splits K.
TEST_P(CallersThreads, AJobsSizeServesEverySmallerMAndFewerThreads) {
  for (const Shape& shape : {Shape{300, 200, 100}, Shape{60, 20, 9000}, Shape{200, 1, 3000}}) {
    for (const int bits : {0, 2, 4, 5}) {
      Product product(WithTransposes(
          {.types = GetParam(), .shape = shape, .packed = bits == 4, .threads = 4}, bits));
      innertile_problem problem = product.Start();
      const GuardedBuffer scratch(JobSize(problem));
      for (; problem.m >= 0; --problem.m) {
        problem.threads = problem.m % 5 == 0 ? 2 : 4;
        innertile_job* job = nullptr;
        ASSERT_TRUE(
            Succeeded(innertile_job_prepare(&problem, scratch.data(), scratch.size(), &job)))
            << "M = " << problem.m << " of " << product.spec;
        if (problem.m == 1 || problem.m == 7) innertile_job_work(job);
      }
    }
  }
}

TEST(Jobs, RefuseScratchThatIsMissingOrTooSmall) {
  Product product({.shape = {200, 200, 200}, .threads = 2});
  const innertile_problem problem = product.Start();
  const GuardedBuffer scratch(8);
  innertile_job* job = nullptr;
  EXPECT_TRUE(Refused(innertile_job_prepare(&problem, scratch.data(), 8, &job), "bytes"));
  EXPECT_TRUE(Refused(innertile_job_prepare(&problem, nullptr, JobSize(problem), &job), "scratch"));
  EXPECT_TRUE(product.IsUntouched());
}

TEST(Jobs, OutliveTheirProblem) {
  Product product({.shape = {50, 60, 70}, .batch = {2}, .threads = 2});
  innertile_problem problem = product.Start();
  const GuardedBuffer scratch(JobSize(problem));
  innertile_job* job = nullptr;
  ASSERT_TRUE(Succeeded(innertile_job_prepare(&problem, scratch.data(), scratch.size(), &job)));
  problem = innertile_problem_init();
  innertile_job_work(job);
  EXPECT_TRUE(product.IsRight());
}

struct Lender {
  int calls = 0;
  int32_t threads = 0;

  // The least that the contract allows: one call, on the calling thread.
  static void Lend(void* context, int32_t threads, void (*work)(void*), void* argument) {
    auto* self = static_cast<Lender*>(context);
    ++self->calls;
    self->threads = threads;
    work(argument);
  }
};

TEST(ParallelFor, IsAskedForNoMoreThanTheThreadsAndMayLendOne) {
  Product product({.shape = {300, 300, 300}, .threads = 3});
  Lender lender;
  innertile_problem problem = product.Start();
  problem.parallel_for = Lender::Lend;
  problem.parallel_for_context = &lender;
  ASSERT_TRUE(Succeeded(Multiply(problem)));
  EXPECT_TRUE(product.IsRight());
  EXPECT_GE(lender.calls, 1);
  EXPECT_GE(lender.threads, 2);
  EXPECT_LE(lender.threads, 3);
}

// A work-stealing pool runs other tasks while it waits, and one of them may be a product.
TEST(ParallelFor, MayMultiplyBeforeItWorks) {
  Product product({.shape = {200, 200, 200}, .threads = 2});
  innertile_problem problem = product.Start();
  problem.parallel_for = [](void*, int32_t, void (*work)(void*), void* argument) {
    EXPECT_TRUE(Verify({.shape = {210, 400, 300}, .threads = 2, .seed = 2}));
    work(argument);
  };
  ASSERT_TRUE(Succeeded(Multiply(problem)));
  EXPECT_TRUE(product.IsRight());
}

}  // namespace
}  // namespace innertile::test
