#include "codegen/epilogue/activation.h"

#include <cmath>
#include <numbers>

#include "codegen/epilogue/polynomial.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

struct Precision {
  int mantissa_bits;
  int exponent_bias;
  int exp_terms;
};

Precision PrecisionOf(Value x) {
  return x.GetType().bits == 32 ? Precision{23, 127, 6} : Precision{52, 1023, 12};
}

// 2^x = fraction * power. The power is 0 where x rounds to minus the exponent's bias, and infinity
// where it rounds to one more than the bias; x must lie between the two.
struct PowerOfTwo {
  Value fraction;
  Value power;
};

PowerOfTwo Exp2(const Machine& machine, Value x) {
  const Precision precision = PrecisionOf(x);
  const Type type = x.GetType();
  // Adding this leaves no bits for a fraction, and the biased exponent at the bottom.
  const double rounder = std::ldexp(1.5, precision.mantissa_bits) + precision.exponent_bias;
  const Value shifted = x + rounder;
  Coefficients near_zero =
      Interpolate(precision.exp_terms, [](long double twice) { return std::exp2(twice / 2); });
  for (int power = 0; power < precision.exp_terms; ++power) near_zero[power] *= 1 << power;
  return {Polynomial(machine, x - (shifted - rounder), near_zero),
          BitCast(BitCast(shifted, type.AsInteger()) << precision.mantissa_bits, type)};
}

// x / (1 + 2^exponent)
Value TimesLogistic(const Machine& machine, Value x, Value exponent) {
  const auto [fraction, power] =
      Exp2(machine, Min(Max(exponent, -64), PrecisionOf(x).exponent_bias + 1));
  // Minus infinity would give NaN. Long before this bound, the divisor is infinite.
  return Max(Constant(x.GetType(), -1000), x) / MultiplyAdd(machine, fraction, power, 1);
}

// erfc(z) * exp(z²) for z >= 0.
long double ScaledErfc(long double z) {
  if (z < 4) return std::erfc(z) * std::exp(z * z);
  long double fraction = z;  // Laplace's continued fraction
  for (int term = 200; term > 0; --term) fraction = z + 0.5L * term / fraction;
  return std::numbers::inv_sqrtpi_v<long double> / fraction;
}

// The next two give -a * Φ(-a) for a >= 0, where Φ is the normal distribution.
PowerOfTwo TailOfF32(const Machine& machine, Value magnitude) {
  // The minimax fit to log2 Φ(-a) on [0, 7], weighted by the error that it leaves in GELU. Beyond
  // that it keeps falling, and reaches -127 at the bound.
  const Coefficients logarithm = {
      -0.9999995231628418,  -1.151129126548767,     -0.45901280641555786, -0.05307219922542572,
      0.007855115458369255, -0.0006995843141339719, 2.508373472664971e-05};
  const Value a = Min(magnitude, 13.171875);
  const auto [fraction, power] = Exp2(machine, Polynomial(machine, a, logarithm));
  return {fraction * a * -1, power};
}

// With t = 4 / (4 + a), Φ(-a) is exp(-a²/2) * t * a smooth function of t.
PowerOfTwo TailOfF64(const Machine& machine, Value magnitude) {
  const Coefficients smooth = Interpolate(24, [](long double centred) {
    const long double t = (centred + 1) / 2;
    return -ScaledErfc((4 / t - 4) / std::numbers::sqrt2_v<long double>) / (2 * t);
  });
  const Value a = Min(magnitude, 64);
  const Value t = Constant(a.GetType(), 4) / (a + 4);
  const auto [fraction, power] =
      Exp2(machine, Max(a * a * (-0.5 * std::numbers::log2e), -PrecisionOf(a).exponent_bias));
  return {fraction * (a * t) * Polynomial(machine, MultiplyAdd(machine, t, 2, -1), smooth), power};
}

Value Relu(Value x) { return Max(Constant(x.GetType(), 0), x); }

}  // namespace

Value Activate(const Machine& machine, Activation activation, Value x) {
  switch (activation) {
    case Activation::kNone:
      break;
    case Activation::kRelu:
      return Relu(x);
    case Activation::kGelu: {
      // x Φ(x) = max(x, 0) - |x| Φ(-|x|)
      const auto tail = x.GetType().bits == 32 ? TailOfF32 : TailOfF64;
      const auto [fraction, power] = tail(machine, Abs(x));
      return MultiplyAdd(machine, fraction, power, Relu(x));
    }
    case Activation::kGeluTanh: {
      // (1 + tanh(u)) / 2 = 1 / (1 + exp(-2u))
      const double scale = -2 * std::sqrt(2 / std::numbers::pi) * std::numbers::log2e;
      return TimesLogistic(machine, x, x * MultiplyAdd(machine, x * x, 0.044715 * scale, scale));
    }
    case Activation::kSilu:
      return TimesLogistic(machine, x, x * -std::numbers::log2e);
  }
  return x;
}

}  // namespace innertile
