// Conversions from and to f16 and bf16, for every one of their values.
#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "support/element.h"
#include "support/product.h"

namespace innertile::test {
namespace {

constexpr int64_t kValues = 65536;

double ValueOf(innertile_type type, int64_t bits) {
  const auto narrow = static_cast<uint16_t>(bits);
  return Load(type, &narrow);
}

// The bf16 dot instruction reads denormals as zero, so they are left out where it may run.
void FillWithEveryValue(Tensor& tensor, bool denormals) {
  std::vector<uint16_t> bits(kValues);
  for (int i = 0; i < kValues; ++i) bits[i] = denormals || (i & 0x7F80) != 0 ? i : 0;
  tensor.SetBits(std::as_bytes(std::span(bits)));
}

class Half : public testing::TestWithParam<innertile_type> {
 protected:
  // Sends f32 values through a product with 1, along a row and along a column.
  static void ExpectRounded(const std::vector<double>& values) {
    const int64_t count = std::ssize(values);
    for (const bool along_row : {true, false}) {
      Product product({.types = {INNERTILE_F32, INNERTILE_F32, GetParam()},
                       .shape = along_row ? Shape{1, count, 1} : Shape{count, 1, 1}});
      (along_row ? product.a : product.b).Fill(1);
      auto next = values.begin();
      (along_row ? product.b : product.a).Generate([&] { return *next++; });
      EXPECT_TRUE(product.Verify());
    }
  }
};

INSTANTIATE_TEST_SUITE_P(, Half, testing::Values(INNERTILE_F16, INNERTILE_BF16),
                         [](const auto& type) { return TypeName(type.param); });

TEST_P(Half, EveryValueOfA) {
  for (const innertile_type other : {GetParam(), innertile_type{INNERTILE_F32}}) {
    for (const int64_t n : {1, 5}) {
      Product product({.types = {GetParam(), other, INNERTILE_F32}, .shape = {kValues, n, 1}});
      FillWithEveryValue(product.a, other != INNERTILE_BF16);
      product.b.Fill(1);
      EXPECT_TRUE(product.Verify());
    }
  }
}

TEST_P(Half, EveryValueOfB) {
  for (const innertile_type other : {GetParam(), innertile_type{INNERTILE_F32}}) {
    for (const bool packed : {false, true}) {
      Product product({.types = {other, GetParam(), INNERTILE_F32},
                       .shape = {packed ? 1 : 3, kValues, 1},
                       .packed = packed});
      product.a.Fill(1);
      FillWithEveryValue(product.b,
                         GetParam() == INNERTILE_F16 || (other == INNERTILE_F32 && !packed));
      EXPECT_TRUE(product.Verify());
    }
  }
}

TEST_P(Half, EveryValueOfC) {
  Product product(
      {.types = {INNERTILE_F32, INNERTILE_F32, GetParam()}, .shape = {256, 256, 1}, .beta = -1});
  product.a.Fill(0);
  FillWithEveryValue(product.c, true);
  EXPECT_TRUE(product.Verify());
}

// Each value, each tie, and the f32 on either side of the tie, from the denormals to overflow.
TEST_P(Half, ResultsRoundToNearestEven) {
  std::vector<double> values;
  double step = 0;
  for (int64_t bits = 0; std::isfinite(ValueOf(GetParam(), bits)); ++bits) {
    const double value = ValueOf(GetParam(), bits);
    const double next = ValueOf(GetParam(), bits + 1);
    if (std::isfinite(next)) step = next - value;
    const auto tie = static_cast<float>(value + (step / 2));
    for (const float x : {static_cast<float>(value), std::nextafter(tie, 0.0F), tie,
                          std::nextafter(tie, 2 * tie)}) {
      values.insert(values.end(), {x, -x});
    }
  }
  ExpectRounded(values);
}

TEST_P(Half, ResultsOverflowAndUnderflow) {
  using Limits = std::numeric_limits<float>;
  ExpectRounded({65536, -1e10, Limits::max(), -Limits::max(), Limits::infinity(),
                 -Limits::infinity(), 1e-10, Limits::min(), Limits::denorm_min()});
}

// Rounding by adding to the bits would carry the first into zero and cut the last to infinity.
TEST_P(Half, NanResultsStayNan) {
  const std::array<uint32_t, 4> nans = {0x7FFFFFFF, 0xFFFFFFFF, 0x7FC00000, 0x7F800001};
  Product product({.types = {INNERTILE_F32, INNERTILE_F32, GetParam()}, .shape = {1, 4, 1}});
  product.a.Fill(1);
  product.b.SetBits(std::as_bytes(std::span(nans)));
  EXPECT_TRUE(product.Verify());
}

TEST(HalfOracle, AgreesWithTheDefinitions) {
  for (uint32_t bits = 0; bits <= 0x7F80; ++bits) {
    ASSERT_EQ(ValueOf(INNERTILE_BF16, bits), std::bit_cast<float>(bits << 16));
  }
  EXPECT_EQ(ValueOf(INNERTILE_F16, 0x0001), 0x1p-24);
  EXPECT_EQ(ValueOf(INNERTILE_F16, 0xBC01), -1 - 0x1p-10);
  EXPECT_EQ(Round(INNERTILE_F16, 2049), 2048);
  EXPECT_EQ(Round(INNERTILE_F16, 2051), 2052);
  EXPECT_EQ(Round(INNERTILE_F16, 65519), 65504);
  EXPECT_EQ(Round(INNERTILE_F16, 65520), std::numeric_limits<double>::infinity());
  EXPECT_EQ(Round(INNERTILE_BF16, 257), 256);
}

}  // namespace
}  // namespace innertile::test
