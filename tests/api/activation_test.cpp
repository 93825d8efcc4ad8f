// Activations, against long double, to within 8 epsilons.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <tuple>
#include <vector>

#include "support/element.h"
#include "support/oracle.h"
#include "support/product.h"

namespace innertile::test {
namespace {

class Activation : public testing::TestWithParam<std::tuple<innertile_type, innertile_activation>> {
 protected:
  // Multiplies each value by 1, along a row and along a column.
  static void ExpectRightAt(const std::vector<double>& values) {
    const auto [type, activation] = GetParam();
    const int64_t count = std::ssize(values);
    for (const bool along_row : {true, false}) {
      Product product({.types = {type, type, type},
                       .shape = along_row ? Shape{1, count, 1} : Shape{count, 1, 1},
                       .activation = activation});
      (along_row ? product.a : product.b).Fill(1);
      auto next = values.begin();
      (along_row ? product.b : product.a).Generate([&] { return *next++; });
      EXPECT_TRUE(product.Verify());
    }
  }

  static bool IsF64() { return std::get<0>(GetParam()) == INNERTILE_F64; }
};

std::string NameOf(const testing::TestParamInfo<Activation::ParamType>& info) {
  constexpr std::array kNames = {"", "_relu", "_gelu", "_gelu_tanh", "_silu"};
  return TypeName(std::get<0>(info.param)) + kNames.at(std::get<1>(info.param));
}

INSTANTIATE_TEST_SUITE_P(
    , Activation,
    testing::Combine(testing::Values(INNERTILE_F32, INNERTILE_F64),
                     testing::Range<innertile_activation>(INNERTILE_ACTIVATION_RELU,
                                                          INNERTILE_ACTIVATION_SILU + 1)),
    NameOf);

TEST_P(Activation, WhereItCurves) {
  std::vector<double> values;
  for (int i = -20000; i <= 20000; ++i) values.push_back(i * 0.002003);
  ExpectRightAt(values);
}

TEST_P(Activation, WhereExponentialsOverflow) {
  std::vector<double> values;
  for (int i = -4000; i <= 4000; ++i) values.push_back(i * 0.2503);
  ExpectRightAt(values);
}

TEST_P(Activation, AtEveryExponent) {
  std::vector<double> values;
  const int top = IsF64() ? 1023 : 127;
  for (int exponent = 3 - top; exponent <= top; ++exponent) {
    for (const double fraction : {1.0, -1.0, 1.3, -1.3, 1.999, -1.999}) {
      values.push_back(std::ldexp(fraction, exponent));
    }
  }
  ExpectRightAt(values);
}

TEST_P(Activation, AtInfinityAndNan) {
  using Limits = std::numeric_limits<double>;
  const double largest = IsF64() ? Limits::max() : std::numeric_limits<float>::max();
  ExpectRightAt({0.0, -0.0, largest, -largest, Limits::infinity(), -Limits::infinity(),
                 Limits::quiet_NaN(), -Limits::quiet_NaN(), 1.0});
}

TEST(Activations, ComeLastForEveryTypeAndPlan) {
  for (const Types& types : AllTypes()) {
    if (types.c == INNERTILE_I32) continue;
    for (const innertile_activation activation :
         {INNERTILE_ACTIVATION_GELU, INNERTILE_ACTIVATION_GELU_TANH, INNERTILE_ACTIVATION_SILU}) {
      for (const Shape& shape : {Shape{13, 19, 7}, Shape{19, 1, 70}, Shape{2, 3, 2500}}) {
        Case spec = WithEpilogue({.types = types, .shape = shape, .packed = shape.m == 2});
        spec.alpha = 0x1p-5;
        spec.activation = activation;
        ASSERT_TRUE(Verify(spec));
      }
    }
  }
}

TEST(Activations, TheOracleHasTheTextbookValues) {
  const auto at_one = [](innertile_activation f) { return static_cast<double>(Activate(f, 1)); };
  EXPECT_NEAR(at_one(INNERTILE_ACTIVATION_GELU), 0.8413447460685429, 1e-15);
  EXPECT_NEAR(at_one(INNERTILE_ACTIVATION_GELU_TANH), 0.8411919906082768, 1e-15);
  EXPECT_NEAR(at_one(INNERTILE_ACTIVATION_SILU), 0.7310585786300049, 1e-15);
}

}  // namespace
}  // namespace innertile::test
