// Operands may lie anywhere, and nothing between their elements is read or written.
#include <gtest/gtest.h>

#include <cstdint>
#include <limits>

#include "support/element.h"
#include "support/product.h"

namespace innertile::test {
namespace {

using Strides = TypesTest;
INSTANTIATE_TEST_SUITE_P(, Strides, testing::ValuesIn(KernelTypes()),
                         testing::PrintToStringParamName());

// Gives the layout to each operand in turn, in both orders, on every kind of plan.
testing::AssertionResult VerifyLayout(const Types& types, Layout layout) {
  const bool repeats = layout.row_sign == 0 || layout.column_sign == 0;
  for (const Shape& shape : PlanShapes()) {
    for (const bool transposed : {false, true}) {
      layout.transposed = transposed;
      layout.edge = transposed ? Edge::kStart : Edge::kEnd;
      const Layout output = repeats ? Layout{} : layout;
      for (Case spec : {Case{.a = layout}, Case{.b = layout}, Case{.c = output},
                        Case{.a = layout, .b = layout, .c = output, .packed = true}}) {
        spec.types = types;
        spec.shape = shape;
        testing::AssertionResult result = Verify(WithEpilogue(spec));
        if (!result) return result;
      }
    }
  }
  return testing::AssertionSuccess();
}

TEST_P(Strides, GapsBetweenLines) { EXPECT_TRUE(VerifyLayout(GetParam(), {.gap = 3})); }

TEST_P(Strides, GapsBetweenElements) {
  EXPECT_TRUE(VerifyLayout(GetParam(), {.step = 2}));
  EXPECT_TRUE(VerifyLayout(GetParam(), {.step = 3, .gap = 1}));
}

TEST_P(Strides, Negative) {
  EXPECT_TRUE(VerifyLayout(GetParam(), {.row_sign = -1}));
  EXPECT_TRUE(VerifyLayout(GetParam(), {.column_sign = -1}));
  EXPECT_TRUE(VerifyLayout(GetParam(), {.step = 2, .row_sign = -1, .column_sign = -1}));
}

TEST_P(Strides, Zero) {
  EXPECT_TRUE(VerifyLayout(GetParam(), {.row_sign = 0}));
  EXPECT_TRUE(VerifyLayout(GetParam(), {.column_sign = 0}));
  EXPECT_TRUE(VerifyLayout(GetParam(), {.row_sign = 0, .column_sign = 0}));
}

TEST_P(Strides, MisalignedPointers) {
  EXPECT_TRUE(VerifyLayout(GetParam(), {.misalign = 1}));
  EXPECT_TRUE(VerifyLayout(GetParam(), {.gap = 1, .misalign = 7}));
}

// Poison shows a read from a gap only if its value is used. A guard after each line shows them all.
TEST_P(Strides, AGuardPageBesideEveryLine) {
  for (const Shape& shape : {Shape{13, 35, 19}, Shape{1, 35, 67}, Shape{35, 2, 67}}) {
    for (const int bits : {0, 2, 5, 7}) {
      for (const Edge edge : {Edge::kEnd, Edge::kStart}) {
        const Layout fenced = {.fence = 2 * PageSize(), .edge = edge};
        const Case spec = {
            .types = GetParam(), .shape = shape, .a = fenced, .b = fenced, .c = fenced, .beta = 1};
        ASSERT_TRUE(Verify(WithTransposes(spec, bits)));
      }
    }
  }
}

TEST_P(Strides, OffsetsBeyond32Bits) {
  for (const int64_t stride : {int64_t{1} << 30, (int64_t{1} << 32) + (2 * PageSize())}) {
    for (const Shape& shape : {Shape{3, 1, 1}, Shape{13, 17, 9}}) {
      for (const int bits : {0, 2, 7}) {
        const Layout sparse = {.fence = stride, .row_sign = bits == 2 ? -1 : 1};
        Case spec = {.types = GetParam(), .shape = shape, .a = sparse, .b = sparse, .c = sparse};
        spec.batch = {2};
        spec.packed = bits == 7;
        ASSERT_TRUE(Verify(WithTransposes(spec, bits)));
      }
    }
  }
}

// NumPy and PyTorch leave any number in the stride of a dimension that has one element.
TEST_P(Strides, OfASingleRowOrColumnAreIgnored) {
  for (const int64_t stride :
       {int64_t{0}, int64_t{1}, int64_t{-12345}, int64_t{1} << 40, INT64_MAX, INT64_MIN}) {
    for (const Shape& shape : {Shape{1, 40, 9}, Shape{40, 1, 9}, Shape{9, 40, 1}, Shape{1, 1, 1}}) {
      Product product({.types = GetParam(), .shape = shape});
      innertile_problem problem = product.Start();
      if (shape.m == 1) problem.a.row_stride = problem.c.row_stride = stride;
      if (shape.n == 1) problem.b.column_stride = problem.c.column_stride = stride;
      if (shape.k == 1) problem.a.column_stride = problem.b.row_stride = stride;
      ASSERT_TRUE(Succeeded(Multiply(problem))) << shape << ", stride " << stride;
      EXPECT_TRUE(product.IsRight()) << "stride " << stride;
    }
  }
}

TEST_P(Strides, InputsMayBeReadOnly) {
  const Shape shape = {64, 64, 64};
  Reservation zeros(shape.m * shape.k * 8);
  zeros.Open(0, zeros.size(), false);
  Product product({.types = GetParam(), .shape = shape});
  product.a.Fill(0);
  innertile_problem problem = product.Start();
  problem.a.data = problem.b.data = zeros.data();
  ASSERT_TRUE(Succeeded(Multiply(problem)));
  EXPECT_TRUE(product.IsRight());
}

// Padding that repeats the last value, or that meets it, would turn these into NaN.
TEST_P(Strides, InfinityAndNanReachOnlyTheirOwnRowAndColumn) {
  if (IsInteger(GetParam().a)) GTEST_SKIP() << "integers have no infinity";
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  for (const Shape& shape : PlanShapes()) {
    for (int bits = 0; bits < 8; ++bits) {
      const Layout gaps = {.gap = 5};
      const Case spec = {
          .types = GetParam(), .shape = shape, .a = gaps, .b = gaps, .packed = bits >= 4};
      Product product(WithTransposes(spec, bits));
      product.a.Set(shape.m - 1, shape.k - 1, kInfinity);
      product.b.Set(shape.k - 1, shape.n - 1, -kInfinity);
      if (shape.m > 1) product.a.Set(0, 0, std::numeric_limits<double>::quiet_NaN());
      ASSERT_TRUE(product.Verify());
    }
  }
}

}  // namespace
}  // namespace innertile::test
