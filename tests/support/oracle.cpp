#include "support/oracle.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "support/element.h"

namespace innertile::test {
namespace {

// Sums of integer products stay exact in a double until K reaches 2^23.
std::vector<double> Sums(const Shape& shape, const std::vector<double>& a,
                         const std::vector<double>& b, int64_t rows) {
  std::vector<double> sums(rows * shape.n);
  for (int64_t row = 0; row < rows; ++row) {
    double* out = sums.data() + (row * shape.n);
    const double* line = b.data() + (row / shape.m * shape.k * shape.n);
    for (int64_t p = 0; p < shape.k; ++p, line += shape.n) {
      const double factor = a[(row * shape.k) + p];
      for (int64_t j = 0; j < shape.n; ++j) out[j] += factor * line[j];
    }
  }
  return sums;
}

std::vector<double> Magnitudes(std::vector<double> values) {
  for (double& value : values) value = std::abs(value);
  return values;
}

double Epsilon(const Types& types) {
  return types.c == INNERTILE_F64 ? std::numeric_limits<double>::epsilon()
                                  : std::numeric_limits<float>::epsilon();
}

// The error that a sum may have, as a fraction of Σ|a||b|. It holds for any order of summation.
double SumError(const Case& spec) {
  if (spec.values == Values::kExact || IsInteger(spec.types.a)) return 0;
  const bool may_round_a =
      spec.packed && spec.types.b == INNERTILE_BF16 && spec.types.a != INNERTILE_BF16;
  return (static_cast<double>(spec.shape.k + 1) * Epsilon(spec.types)) + (may_round_a ? 0x1p-8 : 0);
}

// What meets in one element of C.
struct Terms {
  double sum;
  double sum_error;
  double scale;
  double c;
  double bias;
  double gate;
  double residual;
};

Interval FinishInteger(const Case& spec, const Terms& terms) {
  const auto wrap = [](double x) { return static_cast<uint32_t>(static_cast<int64_t>(x)); };
  auto result = static_cast<int32_t>((wrap(spec.alpha) * wrap(terms.scale) * wrap(terms.sum)) +
                                     (wrap(spec.beta) * wrap(terms.c)) + wrap(terms.bias));
  if (spec.activation == INNERTILE_ACTIVATION_RELU) result = std::max(result, 0);
  result = static_cast<int32_t>((wrap(result) * wrap(terms.gate)) + wrap(terms.residual));
  return {static_cast<double>(result), static_cast<double>(result)};
}

Interval FinishFloat(const Case& spec, const Terms& terms) {
  const double epsilon = Epsilon(spec.types);
  const double factor = spec.alpha * terms.scale;
  const double product =
      factor * (IsInteger(spec.types.a) ? Round(INNERTILE_I32, terms.sum) : terms.sum);
  const double old = spec.beta * terms.c;
  double value = product + old + terms.bias;
  double error = 0;
  if (spec.values == Values::kRandom) {
    error = (std::abs(factor) * terms.sum_error) +
            (4 * epsilon * (std::abs(product) + std::abs(old) + std::abs(terms.bias)));
  }
  if (spec.activation != INNERTILE_ACTIVATION_NONE) {
    const double x = value;
    value = static_cast<double>(Activate(spec.activation, x));
    // No activation is steeper than 1.13. In the negative tail the bound is absolute.
    if (spec.activation != INNERTILE_ACTIVATION_RELU) {
      error =
          (1.13 * error) + (8 * epsilon * std::max(std::abs(value), std::min(std::abs(x), 1.0)));
    }
  }
  if (spec.gate || spec.residual) {
    value *= terms.gate;
    error *= std::abs(terms.gate);
    if (error != 0 || spec.values == Values::kRandom) {
      error += 2 * epsilon * (std::abs(value) + std::abs(terms.residual));
    }
    value += terms.residual;
  }
  if (error == 0 || !std::isfinite(value)) {
    const double only = Round(spec.types.c, value);
    return {only, only};
  }
  return {Round(spec.types.c, value - error), Round(spec.types.c, value + error)};
}

long double Logistic(long double x) { return 1 / (1 + std::exp(-x)); }

}  // namespace

bool Interval::Holds(double value) const {
  return std::isnan(low) ? std::isnan(value) : low <= value && value <= high;
}

long double Activate(innertile_activation activation, long double x) {
  using std::numbers::pi_v;
  if (activation == INNERTILE_ACTIVATION_NONE) return x;
  if (std::isinf(x)) return std::max(x, 0.0L);
  switch (activation) {
    case INNERTILE_ACTIVATION_GELU:
      return x * std::erfc(-x / std::numbers::sqrt2_v<long double>) / 2;
    case INNERTILE_ACTIVATION_GELU_TANH:  // (1 + tanh(u)) / 2 is the logistic function of 2u
      return x * Logistic(2 * std::sqrt(2 / pi_v<long double>) * (x + (0.044715L * x * x * x)));
    case INNERTILE_ACTIVATION_SILU:
      return x * Logistic(x);
    default:
      return x < 0 ? 0 : x;
  }
}

std::vector<Interval> Expect(const Case& spec, const OracleInputs& inputs) {
  if (inputs.c.empty()) return {};
  const int64_t n = spec.shape.n;
  const int64_t rows = std::ssize(inputs.c) / n;
  const std::vector<double> sums =
      spec.alpha == 0 ? std::vector<double>(rows * n) : Sums(spec.shape, inputs.a, inputs.b, rows);
  const double sum_error = spec.alpha == 0 ? 0 : SumError(spec);
  std::vector<double> magnitudes;
  if (sum_error != 0) {
    magnitudes = Sums(spec.shape, Magnitudes(inputs.a), Magnitudes(inputs.b), rows);
  }

  std::vector<Interval> expected(rows * n);
  for (int64_t row = 0, i = 0; row < rows; ++row) {
    for (int64_t j = 0; j < n; ++j, ++i) {
      const Terms terms = {.sum = sums[i],
                           .sum_error = sum_error == 0 ? 0 : sum_error * magnitudes[i],
                           .scale = spec.scale ? inputs.scale[j] : 1,
                           .c = spec.beta == 0 ? 0 : inputs.c[i],
                           .bias = spec.bias ? inputs.bias[j] : 0,
                           .gate = spec.gate ? inputs.gate[i] : 1,
                           .residual = spec.residual ? inputs.residual[i] : 0};
      expected[i] =
          spec.types.c == INNERTILE_I32 ? FinishInteger(spec, terms) : FinishFloat(spec, terms);
    }
  }
  return expected;
}

}  // namespace innertile::test
