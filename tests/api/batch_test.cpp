// Batches: every matrix is computed, and an input may repeat along any dimension.
#include <gtest/gtest.h>

#include <cstdint>
#include <utility>

#include "support/product.h"

namespace innertile::test {
namespace {

using Batch = TypesTest;
INSTANTIATE_TEST_SUITE_P(, Batch, testing::ValuesIn(KernelTypes()),
                         testing::PrintToStringParamName());

TEST_P(Batch, EveryBroadcast) {
  for (const Shape& shape : {Shape{5, 19, 7}, Shape{1, 40, 33}, Shape{14, 1, 33}}) {
    for (uint32_t bits = 0; bits < 32; ++bits) {
      ASSERT_TRUE(Verify(WithEpilogue({.types = GetParam(),
                                       .shape = shape,
                                       .a = {.broadcast = bits & 3},
                                       .b = {.broadcast = (bits >> 2) & 3},
                                       .batch = {2, 3},
                                       .packed = bits >= 16})));
    }
  }
}

// With one B, matrices that follow each other can be taken as more rows. These only look so.
TEST_P(Batch, MatricesThatDoNotContinueTheirRows) {
  for (const Layout& layout : {Layout{.transposed = true}, Layout{.row_sign = -1},
                               Layout{.batch_sign = -1}, Layout{.step = 2, .gap = 1}}) {
    for (const bool packed : {false, true}) {
      for (Case spec : {Case{.a = layout, .b = {.broadcast = 3}},
                        Case{.b = {.broadcast = 3}, .c = layout}, Case{.b = layout}}) {
        spec.types = GetParam();
        spec.shape = {5, 19, 7};
        spec.batch = {3, 2};
        spec.packed = packed;
        ASSERT_TRUE(Verify(spec));
      }
    }
  }
}

TEST_P(Batch, NullStridesBroadcast) {
  for (const bool packed : {false, true}) {
    const Layout repeated = {.broadcast = 3};
    Product product({.types = GetParam(),
                     .shape = {5, 19, 7},
                     .a = repeated,
                     .b = repeated,
                     .batch = {2, 3},
                     .packed = packed});
    innertile_problem problem = product.Start();
    problem.a.batch_strides = problem.b.batch_strides = nullptr;
    ASSERT_TRUE(Succeeded(Multiply(problem)));
    EXPECT_TRUE(product.IsRight());
  }
}

TEST_P(Batch, RankEight) {
  EXPECT_TRUE(Verify({.types = GetParam(),
                      .shape = {2, 3, 4},
                      .a = {.broadcast = 0b00100101},
                      .b = {.broadcast = 0b10010001},
                      .batch = {2, 1, 3, 2, 2, 2, 1, 3}}));
}

TEST_P(Batch, SharedAmongThreads) {
  for (const Way way : kWays) {
    Case spec = WithEpilogue({.types = GetParam(), .threads = 3, .way = way});
    for (const auto& [shape, count] :
         {std::pair{Shape{4, 4, 4}, 1001}, {{50, 70, 300}, 5}, {{2, 2, 20000}, 2}}) {
      spec.shape = shape;
      spec.batch = {count};
      ASSERT_TRUE(Verify(spec));
    }
  }
}

TEST_P(Batch, AnEmptyOneTouchesNothing) {
  EXPECT_TRUE(Verify({.types = GetParam(), .shape = {5, 19, 7}, .batch = {3, 0}}));
}

TEST_P(Batch, AnEmptyKReachesEveryMatrix) {
  EXPECT_TRUE(Verify(WithEpilogue({.types = GetParam(), .shape = {5, 19, 0}, .batch = {3, 2}})));
}

}  // namespace
}  // namespace innertile::test
