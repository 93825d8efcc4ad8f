// Quantized products whose right value needs no table.
#include <gtest/gtest.h>

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "quantized/layer.h"
#include "support/element.h"
#include "support/random.h"

namespace innertile::test {
namespace {

void ExpectConstantProduct(Layer& layer, double activation, double expected) {
  for (const int64_t m : {1, 13}) {
    Tensor a(INNERTILE_F32, m, 32);
    a.Fill(activation);
    Tensor c(INNERTILE_F32, m, 1);
    FiniteResult(layer.Times(m, a, c), c);
    EXPECT_NEAR(c.At(m - 1, 0), expected, std::abs(expected) * 1e-5) << "M = " << m;
  }
}

// Kept as f16, as ggml keeps them, the block's sum and then its scale would overflow.
TEST(QuantizedValues, LargeActivationsOverflowNothing) {
  Layer layer(kQ41, 32, 1);
  Store(INNERTILE_F16, 0.5, layer.source.data());
  Store(INNERTILE_F16, 2, layer.source.data() + 2);
  std::fill_n(layer.source.data() + 4, 16, std::byte{0x33});
  for (const double activation : {3000.0, 1e30, 1e-30}) {
    ExpectConstantProduct(layer, activation, 32 * activation * ((0.5 * 3) + 2));
  }
}

// A product that underflows takes a slow path on most CPUs. These results are normal numbers.
TEST(QuantizedValues, TinyActivationsCauseNoUnderflow) {
  Layer layer(kQ80, 32, 1);
  Store(INNERTILE_F16, 0x1.8p-12, layer.source.data());
  std::fill_n(layer.source.data() + 2, 32, std::byte{100});
  for (const int64_t m : {1, 13}) {
    Tensor a(INNERTILE_F32, m, 32);
    a.Fill(1e-35);
    Tensor c(INNERTILE_F32, m, 1);
    innertile_problem problem = layer.Times(m, a, c);
    problem.threads = 1;
    std::feclearexcept(FE_UNDERFLOW);
    ASSERT_TRUE(Succeeded(Multiply(problem)));
    EXPECT_EQ(std::fetestexcept(FE_UNDERFLOW), 0);
    EXPECT_NEAR(c.At(m - 1, 0) / (3200 * 0x1.8p-12 * 1e-35), 1, 1e-6);
  }
}

// Moving the sign from one operand to the other leaves -128 as it was.
TEST(QuantizedValues, AWeightOfMinus128KeepsItsSign) {
  Layer layer(kQ80, 32, 1);
  Store(INNERTILE_F16, 1, layer.source.data());
  std::fill_n(layer.source.data() + 2, 32, std::byte{0x80});
  ExpectConstantProduct(layer, -127, 32 * 127 * 128);
  ExpectConstantProduct(layer, 127, -32 * 127 * 128);
}

// Whole activations with a 127 in every run of 32 lose nothing to quantization.
TEST(QuantizedValues, ScaledI8IsExactOnWholeActivations) {
  constexpr int64_t kN = 35;
  Random random(1);
  for (const int64_t k : {1, 31, 32, 33, 255, 256, 300, 4100}) {
    for (const int64_t m : {1, 13}) {
      Layer layer(kScaledI8, k, kN);
      Tensor a(INNERTILE_F32, m, k);
      int64_t index = 0;
      a.Generate([&] { return index++ % k % 32 == 0 ? 127 : random.Between(-127, 127); });
      Tensor c(INNERTILE_F32, m, kN);
      FiniteResult(layer.Times(m, a, c), c);
      for (int64_t i = 0; i < m * kN; ++i) {
        const int64_t row = i / kN;
        const int64_t column = i % kN;
        double sum = 0;
        for (int64_t p = 0; p < k; ++p) {
          sum += a.At(row, p) * Load(INNERTILE_I8, layer.source.data() + (column * k) + p);
        }
        ASSERT_NEAR(c.At(row, column) / layer.scales.At(0, column), sum, 0.9) << "K = " << k;
      }
    }
  }
}

}  // namespace
}  // namespace innertile::test
