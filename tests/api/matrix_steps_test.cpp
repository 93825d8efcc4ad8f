// The gate and the residual: the steps of an output that take a second matrix.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>

#include "support/product.h"

namespace innertile::test {
namespace {

using MatrixSteps = TypesTest;
INSTANTIATE_TEST_SUITE_P(, MatrixSteps, testing::ValuesIn(KernelTypes()),
                         testing::PrintToStringParamName());

TEST_P(MatrixSteps, FollowTheOtherStepsInEveryKindOfPlan) {
  int turn = 0;
  for (const Shape& shape : PlanShapes()) {
    Case spec = {.types = GetParam(), .shape = shape, .packed = ++turn % 2 == 0, .threads = 3};
    spec.way = kWays[turn % kWays.size()];
    EXPECT_TRUE(Verify(WithMatrices(WithEpilogue(WithTransposes(spec, turn * 3 % 8)))));
  }
}

TEST_P(MatrixSteps, TakeAnyLayoutEachByItself) {
  for (const Layout& layout :
       {Layout{}, Layout{.gap = 3, .misalign = 1, .edge = Edge::kStart}, Layout{.transposed = true},
        Layout{.step = 2, .row_sign = -1, .column_sign = -1}, Layout{.row_sign = 0},
        Layout{.column_sign = 0}}) {
    for (const Shape& shape : {Shape{9, 32, 5}, Shape{7, 21, 0}}) {
      EXPECT_TRUE(Verify({.types = GetParam(), .shape = shape, .gate = layout}));
      EXPECT_TRUE(Verify({.types = GetParam(), .shape = shape, .beta = 1, .residual = layout}));
    }
  }
}

TEST(MatrixStep, IsRoundedOnceAfterAnActivation) {
  for (const innertile_type c : {INNERTILE_F32, INNERTILE_BF16, INNERTILE_F16}) {
    EXPECT_TRUE(Verify(WithMatrices({.types = {.c = c},
                                     .shape = {13, 70, 600},
                                     .activation = INNERTILE_ACTIVATION_SILU,
                                     .values = Values::kRandom})));
  }
}

// Batches that share B become one taller product, but only if every matrix follows on.
TEST(MatrixStep, HasItsOwnBatchStrides) {
  for (const int64_t rows : {1, 5}) {
    for (const uint32_t broadcast : {0, 1, 2, 3}) {
      EXPECT_TRUE(Verify({.shape = {rows, 18, 7},
                          .b = {.broadcast = 3},
                          .batch = {2, 3},
                          .gate = Layout{},
                          .residual = Layout{.broadcast = broadcast}}));
    }
  }
}

TEST(MatrixStep, MayBeCItself) {
  for (const Shape& shape : {Shape{20, 37, 1500}, Shape{3, 20, 40000}}) {
    Product product(
        {.shape = shape, .activation = INNERTILE_ACTIVATION_RELU, .residual = Layout{}});
    product.c.SetBits(product.residual.Bits());
    innertile_problem problem = product.Start();
    problem.residual = product.c.Input();
    EXPECT_TRUE(Succeeded(Multiply(problem)));
    EXPECT_TRUE(product.IsRight());
  }
}

TEST(MatrixStep, IsRefusedByNameWhereItHasNoMeaning) {
  const auto expect_refused = [](std::string_view word,
                                 const std::function<void(innertile_problem&, Product&)>& spoil) {
    Product product(WithMatrices({.shape = {6, 6, 6}}));
    innertile_problem problem = product.Start();
    spoil(problem, product);
    EXPECT_TRUE(Refused(Multiply(problem), word));
    EXPECT_TRUE(product.IsUntouched()) << word;
  };
  expect_refused("gate.type", [](auto& p, auto&) { p.gate.type = INNERTILE_F16; });
  expect_refused("residual.type", [](auto& p, auto&) { p.residual.type = 0; });
  expect_refused("gate.row_stride", [](auto& p, auto&) { p.gate.row_stride = INT64_MAX; });
  expect_refused("gate.data",
                 [](auto& p, auto& product) { p.gate.data = product.c.Address(1, 0); });
  // The residual is transposed, so with C's address it is not C.
  expect_refused("residual.data", [](auto& p, auto&) { p.residual.data = p.c.data; });
}

}  // namespace
}  // namespace innertile::test
