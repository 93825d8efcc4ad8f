// Products with quantized weights: their edges, and the bits that must not vary.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "quantized/mixture.h"
#include "support/process.h"
#include "support/product.h"

namespace innertile::test {
namespace {

constexpr std::array<innertile_type, 3> kFloats = {INNERTILE_F32, INNERTILE_F16, INNERTILE_BF16};

// Runs the problem `group` rows at a time, on the C that is there.
Bytes InGroups(innertile_problem problem, const Tensor& a, const Tensor& c, int64_t group) {
  const int64_t rows = problem.m;
  for (int64_t row = 0; row < rows; row += group) {
    problem.m = std::min(group, rows - row);
    problem.a.data = a.Address(row, 0);
    problem.c.data = c.Address(row, 0);
    EXPECT_TRUE(Succeeded(Multiply(problem)));
  }
  return c.Bits();
}

using Quantized = FormatTest;
INSTANTIATE_TEST_SUITE_P(, Quantized, testing::ValuesIn(QuantizedFormats()),
                         testing::PrintToStringParamName());

TEST_P(Quantized, EverySizeBetweenGuards) {
  for (int64_t n = 1; n <= 257 && !HasFailure(); n += n < 129 ? 1 : 16) {
    const int64_t m = 1 + (n % 25);
    const int64_t k = GetParam().block_values * (GetParam().block_values == 256 ? 1 : 1 + (n % 9));
    for (const Edge edge : {Edge::kEnd, Edge::kStart}) {
      Layer layer(GetParam(), k, n, 1, edge);
      const Tensor a = RandomTensor(kFloats[n % 3], m, k, {.gap = 1, .edge = edge});
      Tensor c(n % 4 == 0 ? INNERTILE_BF16 : INNERTILE_F32, m, n, {.gap = 1, .edge = edge});
      const innertile_problem problem = layer.Times(m, a, c);
      const Bytes together = FiniteResult(problem, c);
      c.Fill(0);
      ASSERT_TRUE(SameBits(InGroups(problem, a, c, 1), together)) << Shape{m, n, k};
    }
  }
}

TEST_P(Quantized, AnyLayoutOfAAndCGivesTheSameBits) {
  Layer layer(GetParam(), 512, 37);
  for (const int64_t m : {1, 14}) {
    Tensor c(INNERTILE_F32, m, 37);
    const Bytes expected = FiniteResult(layer.Times(m, RandomTensor(INNERTILE_F32, m, 512), c), c);
    for (const Layout& layout :
         {Layout{.transposed = true}, Layout{.step = 2, .misalign = 1},
          Layout{.row_sign = -1, .column_sign = -1}, Layout{.fence = int64_t{1} << 30}}) {
      const Tensor a = RandomTensor(INNERTILE_F32, m, 512, layout);
      Tensor strided(INNERTILE_F32, m, 37, layout);
      EXPECT_TRUE(SameBits(FiniteResult(layer.Times(m, a, strided), strided), expected)) << layout;
    }
  }
}

TEST_P(Quantized, ThreadsAndWaysKeepTheBits) {
  for (const Shape& shape : {Shape{1, 444, 1024}, Shape{30, 100, 2304}, Shape{2, 3, 65536}}) {
    Layer layer(GetParam(), shape.k, shape.n);
    const Tensor a = RandomTensor(INNERTILE_F32, shape.m, shape.k);
    Tensor c(INNERTILE_F32, shape.m, shape.n);
    innertile_problem problem = layer.Times(shape.m, a, c);
    problem.threads = 1;
    const Bytes expected = FiniteResult(problem, c);
    for (const Way way : kWays) {
      problem.threads = way == Way::kPlan ? 64 : 2 + static_cast<int>(way);
      EXPECT_TRUE(SameBits(FiniteResult(problem, c, way), expected)) << shape << " by " << way;
    }
  }
}

TEST_P(Quantized, ARowHasTheSameBitsAloneAndInABatch) {
  for (const Shape& shape : {Shape{70, 50, 512}, Shape{14, 35, 4352}, Shape{6, 3, 32768}}) {
    Layer layer(GetParam(), shape.k, shape.n);
    const Tensor a = RandomTensor(INNERTILE_F32, shape.m, shape.k);
    const Tensor steps = RandomTensor(INNERTILE_F32, 2, shape.n);
    Tensor c = RandomTensor(INNERTILE_F32, shape.m, shape.n);
    const Bytes initial = c.Bits();
    innertile_problem problem = layer.Times(shape.m, a, c);
    problem.alpha = 0.001;
    problem.beta = 0.7;
    problem.scale = steps.Address(0, 0);
    problem.bias = steps.Address(1, 0);
    problem.activation = INNERTILE_ACTIVATION_SILU;
    const Bytes together = InGroups(problem, a, c, shape.m);
    for (const int64_t group : {1, 2, 5}) {
      c.SetBits(initial);
      EXPECT_TRUE(SameBits(InGroups(problem, a, c, group), together)) << shape << " by " << group;
    }
  }
}

TEST_P(Quantized, AStackOf128KiBIsEnough) {
  if (IsSanitized()) GTEST_SKIP() << "sanitizers enlarge stack frames";
  OnAStackOf(size_t{128} * 1024, [] {
    for (const int64_t tokens : {1, 40}) {
      Mixture mixture(GetParam(), {.tokens = tokens, .k = 1280, .a_type = INNERTILE_F16});
      EXPECT_TRUE(mixture.Gives(mixture.OneAtATime(), Way::kMatmul));
    }
  });
}

TEST_P(Quantized, EveryRowOfABatchIsComputed) {
  for (const int64_t matrices : {1, 2}) {
    Layer layer(GetParam(), 256, 20, matrices);
    const Tensor a = RandomTensor(INNERTILE_F32, 10, 256);
    Tensor c(INNERTILE_F32, 10, 20);
    innertile_problem problem = layer.Times(5, a, c);
    for (int64_t i = 0; i < 2; ++i) {
      const PackedWeights one = layer.PackOne(i % matrices);
      problem.weights = one.get();
      problem.a.data = a.Address(5 * i, 0);
      problem.c.data = c.Address(5 * i, 0);
      ASSERT_TRUE(Succeeded(Multiply(problem)));
    }
    const Bytes expected = c.Bits();

    const std::array<int64_t, 4> batch = {2, 5 * 256, matrices - 1, 5 * 20};
    problem = layer.Times(5, a, c);
    problem.batch_rank = 1;
    problem.batch_shape = batch.data();
    problem.a.batch_strides = &batch[1];
    problem.b.batch_strides = &batch[2];
    problem.c.batch_strides = &batch[3];
    EXPECT_TRUE(SameBits(FiniteResult(problem, c), expected)) << matrices << " matrices";
  }
}

TEST_P(Quantized, DegenerateActivationsStayInTheirRow) {
  Layer layer(GetParam(), 512, 20);
  Tensor a = RandomTensor(INNERTILE_F32, 5, 512);
  Tensor c(INNERTILE_F32, 5, 20);
  const innertile_problem problem = layer.Times(5, a, c);
  FiniteResult(problem, c);
  const std::vector<double> before = c.Values();
  for (int64_t p = 0; p < 512; ++p) {
    a.Set(0, p, 0);
    a.Set(1, p, 1e-40);
  }
  a.Set(2, 300, std::nan(""));
  a.Set(3, 7, HUGE_VAL);
  for (const int64_t group : {5, 1}) {
    InGroups(problem, a, c, group);
    for (int64_t j = 0; j < 20; ++j) {
      ASSERT_EQ(c.At(0, j), 0);
      ASSERT_NEAR(c.At(1, j), 0, 1e-30);
      ASSERT_TRUE(std::isnan(c.At(2, j)));
      ASSERT_FALSE(std::isfinite(c.At(3, j)));
      ASSERT_EQ(c.At(4, j), before[80 + j]);
    }
  }
}

TEST_P(Quantized, NothingToMultiplyLeavesTheEpilogue) {
  const Tensor bias = RandomTensor(INNERTILE_F32, 1, 20);
  for (const int64_t k : {0, 256}) {
    Layer layer(GetParam(), k, 20);
    const Tensor poison(INNERTILE_F32, 1, k);
    Tensor c(INNERTILE_F32, 1, 20);
    innertile_problem problem = layer.Times(1, poison, c);
    problem.alpha = k == 0 ? 1 : 0;
    problem.bias = bias.Input().data;
    EXPECT_TRUE(SameBits(FiniteResult(problem, c), bias.Bits())) << "K = " << k;
  }
}

}  // namespace
}  // namespace innertile::test
