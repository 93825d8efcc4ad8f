#include "codegen/epilogue/exponential.h"

#include <cmath>
#include <numbers>

#include "codegen/epilogue/polynomial.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

constexpr int kZeroExponent = -87;

// exp(x) = power * (kUnit + rest). The power is 2^n / kUnit, so that its exponent's bits are all
// zero at kZeroExponent, and no comparison is needed.
constexpr double kUnit = int64_t{1} << (127 + kZeroExponent);

// The result is infinite well below this, and the power still has room in its exponent.
constexpr double kLargestArgument = 100;

class Exponential {
 public:
  // It needs x <= kLargestArgument.
  Exponential(const Machine& machine, Value x) : machine_(machine) {
    const Type type = x.GetType();
    const Value bounded = Max(Constant(type, kZeroExponent * std::numbers::ln2), x);
    // Adding this leaves no bits for a fraction, so n appears at the bottom of the mantissa.
    constexpr double kRounder = 0x1.8p23 - kZeroExponent;
    const Value shifted = MultiplyAdd(machine, bounded, std::numbers::log2e, kRounder);
    power_ = BitCast(BitCast(shifted, type.AsInteger()) << 23, type);
    reduced_ = MultiplyAdd(machine, shifted - kRounder, -std::numbers::ln2, bounded);
    slope_ = Polynomial(machine, reduced_, Slope());
  }

  [[nodiscard]] Value Get() const {
    return MultiplyAdd(machine_, slope_, reduced_, kUnit) * power_;
  }
  // This is accurate near x = 0 too.
  [[nodiscard]] Value MinusOne() const {
    return MultiplyAdd(machine_, slope_ * reduced_, power_,
                       MultiplyAdd(machine_, power_, kUnit, -1));
  }

 private:
  // kUnit * (exp(r) - 1) / r, for |r| up to ln(2) / 2.
  static Coefficients Slope() {
    constexpr long double kReach = std::numbers::ln2_v<long double> / 2;
    Coefficients slope =
        Interpolate(5, [](long double t) { return std::expm1(t * kReach) / (t * kReach); });
    for (int power = 0; long double& each : slope) each *= kUnit / std::pow(kReach, power++);
    return slope;
  }

  const Machine& machine_;
  Value power_;
  Value reduced_;
  Value slope_;
};

}  // namespace

Value ExpOfNonPositive(const Machine& machine, Value x) { return Exponential(machine, x).Get(); }

Value Exp(const Machine& machine, Value x) {
  return Exponential(machine, Min(Constant(x.GetType(), kLargestArgument), x)).Get();
}

// For u >= 0, tanh(u) = -e / (e + 2), where e = exp(-2u) - 1.
Value TanhTimes(const Machine& machine, Value x, Value factor) {
  const Value e = Exponential(machine, Abs(x) * -2).MinusOne();
  return e / (e + 2) * Select(x < 0, factor, factor * -1);
}

// With e = exp(-|x|), this is max(x, 0) + log(1 + e), and log(1 + e) / e is smooth from 0 to 1.
Value Softplus(const Machine& machine, Value x) {
  const Coefficients ratio = Interpolate(10, [](long double centred) {
    const long double e = (centred + 1) / 2;
    return std::log1p(e) / e;
  });
  const Value e = ExpOfNonPositive(machine, Abs(x) * -1);
  return MultiplyAdd(machine, Polynomial(machine, MultiplyAdd(machine, e, 2, -1), ratio), e,
                     Max(Constant(x.GetType(), 0), x));
}

}  // namespace innertile
