// Sizes that cross the cache blocks, and the long and narrow shapes that get plans of their own.
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>

#include "support/product.h"

namespace innertile::test {
namespace {

using CacheBlocks = TypesTest;
INSTANTIATE_TEST_SUITE_P(, CacheBlocks, testing::ValuesIn(KernelTypes()),
                         testing::PrintToStringParamName());

// Blocks reach 2048 in K. The epilogue must run once, however many there are.
TEST_P(CacheBlocks, InK) {
  int bits = 0;
  for (const int64_t k : {255, 256, 257, 512, 513, 1023, 1025, 2047, 2048, 2049, 4099}) {
    for (const bool packed : {false, true}) {
      const Case spec = {.types = GetParam(), .shape = {27, 70, k}, .packed = packed};
      ASSERT_TRUE(Verify(WithTransposes(WithEpilogue(spec), bits++ % 7)));
    }
  }
}

// Blocks reach 1024 in N.
TEST_P(CacheBlocks, InMAndN) {
  int bits = 0;
  for (const int64_t size : {1023, 1024, 1025, 2051}) {
    for (const Shape& shape : {Shape{27, size, 40}, Shape{size, 35, 40}}) {
      for (const bool packed : {false, true}) {
        const Case spec = {.types = GetParam(), .shape = shape, .packed = packed};
        ASSERT_TRUE(Verify(WithTransposes(WithEpilogue(spec), bits++ % 7)));
      }
    }
  }
}

TEST_P(CacheBlocks, InSeveralDimensionsAtOnce) {
  EXPECT_TRUE(Verify(WithEpilogue({.types = GetParam(), .shape = {26, 1031, 2057}, .threads = 1})));
  EXPECT_TRUE(Verify(WithEpilogue({.types = GetParam(), .shape = {530, 67, 2057}, .threads = 3})));
}

TEST_P(CacheBlocks, NarrowShapes) {
  for (const int64_t few : {1, 2, 4}) {
    for (const Shape& shape :
         {Shape{few, 1031, 67}, Shape{few, 67, 2057}, Shape{1031, few, 67}, Shape{67, few, 2057}}) {
      for (int bits = 0; bits < 4; ++bits) {
        const Case spec = {.types = GetParam(), .shape = shape, .threads = 3};
        ASSERT_TRUE(Verify(WithTransposes(WithEpilogue(spec), bits)));
      }
    }
  }
}

// Only a split of K can give these to several threads.
TEST_P(CacheBlocks, TinyResultsWithALongK) {
  for (const Shape& shape : {Shape{1, 1, 200003}, Shape{3, 2, 65537}, Shape{13, 17, 20011}}) {
    for (const int bits : {0, 2, 5}) {
      const Case spec = {.types = GetParam(), .shape = shape, .packed = bits == 5, .threads = 4};
      ASSERT_TRUE(Verify(WithTransposes(WithEpilogue(spec), bits)));
    }
  }
}

// A job takes any scratch that holds what its plan really uses, so the least that it takes is that.
TEST_P(CacheBlocks, BoundTheScratch) {
  constexpr int64_t kMiB = 1 << 20;
  const GuardedBuffer scratch(16 * kMiB);
  for (const int64_t size : {4096, 32768}) {
    // Nothing is multiplied, so address space can stand in for the operands.
    const int64_t bytes = size * size * 8;
    const Reservation space(3 * bytes);
    innertile_problem problem = innertile_problem_init();
    problem.m = problem.n = problem.k = size;
    problem.a = {space.data(), GetParam().a, 1, size};
    problem.b = {space.data() + bytes, GetParam().b, size, 1};
    problem.c = {space.data() + (2 * bytes), GetParam().c, size, 1};
    problem.threads = 2;
    innertile_job* job = nullptr;
    EXPECT_TRUE(Succeeded(innertile_job_prepare(&problem, scratch.data(), 6 * kMiB, &job))) << size;
    EXPECT_TRUE(Refused(innertile_job_prepare(&problem, scratch.data(), kMiB / 16, &job), "bytes"));
  }
}

}  // namespace
}  // namespace innertile::test
