// Alpha, beta, scale and bias, and the products in which nothing else is left.
#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "support/product.h"

namespace innertile::test {
namespace {

using Epilogue = TypesTest;
INSTANTIATE_TEST_SUITE_P(, Epilogue, testing::ValuesIn(AllTypes()),
                         testing::PrintToStringParamName());

TEST_P(Epilogue, EverySubsetOfItsSteps) {
  const Case all = WithEpilogue({.types = GetParam()});
  for (const Shape& shape : {Shape{13, 37, 9}, Shape{37, 2, 70}}) {
    for (int steps = 0; steps < 64; ++steps) {
      Case spec = {.types = GetParam(), .shape = shape};
      if ((steps & 1) != 0) spec.alpha = all.alpha;
      if ((steps & 2) != 0) spec.beta = all.beta;
      spec.scale = (steps & 4) != 0;
      spec.bias = (steps & 8) != 0;
      if ((steps & 16) != 0) spec.activation = INNERTILE_ACTIVATION_RELU;
      spec.c.transposed = (steps & 32) != 0;
      ASSERT_TRUE(Verify(spec));
    }
  }
}

TEST_P(Epilogue, KeepsThePrecisionOfAlphaAndBeta) {
  const bool whole = GetParam().c == INNERTILE_I32;
  for (const bool packed : {false, true}) {
    Case spec = WithEpilogue({.types = GetParam(), .shape = {13, 37, 3}, .packed = packed});
    spec.values = Values::kRandom;
    spec.alpha = whole ? INT32_MAX : 0.1;
    spec.beta = whole ? INT32_MIN + 1 : -1.0 / 3;
    EXPECT_TRUE(Verify(spec));
  }
}

TEST_P(Epilogue, BetaOneAddsToC) {
  for (const Shape& shape : PlanShapes()) {
    EXPECT_TRUE(Verify({.types = GetParam(), .shape = shape, .beta = 1}));
  }
}

TEST_P(Epilogue, AlphaZeroReadsNeitherANorB) {
  const Reservation unreadable(int64_t{1} << 20);
  for (const Shape& shape : PlanShapes()) {
    const Case plain = {.types = GetParam(), .shape = shape};
    for (Case spec : {plain, WithEpilogue(plain)}) {
      for (const double beta : {0, 1, -2}) {
        spec.alpha = 0;
        spec.beta = beta;
        Product product(spec);
        innertile_problem problem = product.Start();
        problem.a.data = problem.b.data = unreadable.data();
        ASSERT_TRUE(Succeeded(Multiply(problem)));
        ASSERT_TRUE(product.IsRight());
      }
    }
  }
}

TEST_P(Epilogue, AnEmptyKGivesZerosAndThenTheEpilogue) {
  for (const Shape& shape : {Shape{4, 4, 0}, Shape{25, 130, 0}}) {
    for (const Way way : kWays) {
      for (const bool packed : {false, true}) {
        const Case spec = {.types = GetParam(), .shape = shape, .packed = packed, .way = way};
        ASSERT_TRUE(Verify(spec));
        ASSERT_TRUE(Verify(WithEpilogue(spec)));
      }
    }
  }
}

TEST_P(Epilogue, EmptyOperandsNeedNoData) {
  for (const Shape& shape : {Shape{0, 5, 3}, Shape{5, 0, 3}, Shape{0, 0, 0}, Shape{4, 4, 0}}) {
    for (const Way way : kWays) {
      Product product({.types = GetParam(), .shape = shape});
      innertile_problem problem = product.Start();
      problem.a.data = problem.b.data = nullptr;
      if (shape.m * shape.n == 0) problem.c.data = nullptr;
      ASSERT_TRUE(Succeeded(Multiply(problem, way))) << shape << " by " << way;
      EXPECT_TRUE(product.IsRight());
    }
  }
}

TEST(Beta, ZeroOverwritesNan) {
  Product product({.shape = {7, 17, 3}});
  product.a.Fill(1);
  product.b.Fill(1);
  ASSERT_TRUE(Succeeded(Multiply(product.Start())));
  EXPECT_EQ(product.c.Values(), std::vector<double>(size_t{7} * 17, 3));
}

TEST(Alpha, ZeroWithBetaOneLeavesCAsItWas) {
  for (const bool packed : {false, true}) {
    Product product(
        {.shape = {7, 17, 3}, .alpha = 0, .beta = 1, .packed = packed, .values = Values::kRandom});
    ASSERT_TRUE(Succeeded(Multiply(product.Start())));
    EXPECT_TRUE(product.IsUntouched());
  }
}

}  // namespace
}  // namespace innertile::test
