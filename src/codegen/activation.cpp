#include "codegen/activation.h"

#include <cmath>
#include <numbers>

#include "codegen/polynomial.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

struct Precision {
  int mantissa_bits;
  int exponent_bias;
  int exp_terms;
  int erfc_terms;
  double lowest_exponent;  // exp of anything less is not a normal number
};

Precision PrecisionOf(Value x) {
  return x.GetType().bits == 32 ? Precision{23, 127, 8, 11, -87.0}
                                : Precision{52, 1023, 14, 24, -708.0};
}

// For x <= 0: exp(x) = 2^n * exp(x - n ln 2), with n the nearest whole number.
Value ExpOfNegative(const Machine& machine, Value x) {
  const Precision precision = PrecisionOf(x);
  const Type type = x.GetType();
  const Value bounded = Max(x, precision.lowest_exponent);
  // Adding this leaves no bits for a fraction, so n appears at the bottom of the mantissa.
  const double rounder = std::ldexp(1.5, precision.mantissa_bits);
  const Value shifted = MultiplyAdd(machine, bounded, std::numbers::log2e, rounder);
  const Value n = shifted - rounder;
  constexpr double kLn2High = 0x1.62e4p-1;  // short, so that its products with n are exact
  constexpr auto kLn2Low = static_cast<double>(std::numbers::ln2_v<long double> - kLn2High);
  const Value rest = MultiplyAdd(machine, n, -kLn2Low, MultiplyAdd(machine, n, -kLn2High, bounded));

  Coefficients taylor = {1};
  for (int term = 1; term < precision.exp_terms; ++term) taylor.push_back(taylor.back() / term);
  const Value power = (BitCast(shifted, type.AsInteger()) + precision.exponent_bias)
                      << precision.mantissa_bits;
  return Select(x > precision.lowest_exponent,
                Polynomial(machine, rest, taylor) * BitCast(power, type), 0);
}

// x * weight, where a weight of zero also silences minus infinity.
Value Weighted(Value x, Value weight) {
  return Select((weight == 0) & (x < 0), Constant(x.GetType(), -0.0), x * weight);
}

Value Sigmoid(const Machine& machine, Value x) {
  const Value small = ExpOfNegative(machine, Abs(x) * -1);
  return Select(x < 0, small, 1) / (small + 1);
}

// erfc(z) * exp(z²) for z >= 0.
long double ScaledErfc(long double z) {
  if (z < 4) return std::erfc(z) * std::exp(z * z);
  long double fraction = z;  // Laplace's continued fraction
  for (int term = 200; term > 0; --term) fraction = z + 0.5L * term / fraction;
  return std::numbers::inv_sqrtpi_v<long double> / fraction;
}

// With t = 4 / (4 + |x|), the normal distribution's tail is exp(-x²/2) * t * a smooth function of
// t.
Value NormalCdf(const Machine& machine, Value x) {
  const Coefficients smooth = Interpolate(PrecisionOf(x).erfc_terms, [](long double centred) {
    const long double t = (centred + 1) / 2;
    return ScaledErfc((4 / t - 4) / std::numbers::sqrt2_v<long double>) / (2 * t);
  });
  const Value t = Constant(x.GetType(), 4) / (Abs(x) + 4);
  const Value tail = ExpOfNegative(machine, x * x * -0.5) * t *
                     Polynomial(machine, MultiplyAdd(machine, t, 2, -1), smooth);
  return Select(x < 0, tail, Constant(x.GetType(), 1) - tail);
}

}  // namespace

Value Activate(const Machine& machine, Activation activation, Value x) {
  switch (activation) {
    case Activation::kNone:
      break;
    case Activation::kRelu:
      return Max(Constant(x.GetType(), 0), x);
    case Activation::kGelu:
      return Weighted(x, NormalCdf(machine, x));
    case Activation::kGeluTanh: {
      // (1 + tanh(u)) / 2 = sigmoid(2u)
      const double scale = 2 * std::sqrt(2 / std::numbers::pi);
      return Weighted(x,
                      Sigmoid(machine, x * MultiplyAdd(machine, x * x, 0.044715 * scale, scale)));
    }
    case Activation::kSilu:
      return Weighted(x, Sigmoid(machine, x));
  }
  return x;
}

}  // namespace innertile
