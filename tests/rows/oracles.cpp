#include "rows/oracles.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <sstream>

#include "support/element.h"
#include "support/oracle.h"

namespace innertile::test {
namespace {

using Vector = std::vector<double>;

constexpr double kEpsilon = 0x1p-23;
constexpr double kLeastExponential = 0x1p-86;
constexpr double kLeastNormal = 0x1p-126;

template <typename Array>
Vector RowOf(const Array& array, RowIndex row, int64_t columns, double absent = 0) {
  Vector values(columns, absent);
  const int64_t first =
      row.batch * array.batch_stride + row.head * array.head_stride + row.row * array.row_stride;
  for (int64_t i = 0; array.data != nullptr && i < columns; ++i) {
    values[i] = Load(array.type, static_cast<const std::byte*>(array.data) +
                                     (first + i * array.column_stride) * SizeOf(array.type));
  }
  return values;
}

Vector FirstState(const auto& problem, RowIndex row, int64_t columns) {
  return problem.initial_state.data != nullptr ? RowOf(problem.initial_state, row, columns)
                                               : RowOf(problem.state, row, columns);
}

double Dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}
double Norm(const Vector& a) { return std::sqrt(Dot(a, a)); }

struct StateRow {
  Vector values;
  double error = 0;  // of their norm
};

struct Token {
  Vector q, k, decays;
  double gain;
  bool recalls;
  double scale;
};

Token TokenOf(const innertile_linear_attention_problem& p, RowIndex at) {
  const int64_t key_heads = p.key_heads == 0 ? p.heads : p.key_heads;
  const RowIndex key = {
      at.batch, p.cycles_key_heads != 0 ? at.head % key_heads : at.head * key_heads / p.heads,
      at.row};
  Vector decays = RowOf(p.log_decay, at, p.decays_by_column != 0 ? p.depth : 1);
  for (double& decay : decays) decay = std::exp(decay);
  decays.resize(p.depth, decays.front());
  const bool recalls = p.beta.data != nullptr;
  return {.q = RowOf(p.q, key, p.depth),
          .k = RowOf(p.k, key, p.depth),
          .decays = decays,
          .gain = RowOf(recalls ? p.beta : p.step, at, 1, 1)[0],
          .recalls = recalls,
          .scale = std::isnan(p.scale) ? 1 / std::sqrt(p.depth) : p.scale};
}

// A token multiplies a row by the decays and by I - beta·k·kᵀ, which lengthens no vector. So an old
// error shrinks by the largest decay at least, and the token adds its own roundings.
Bounded Advance(const Token& token, double v, StateRow& row) {
  Vector& s = row.values;
  const double before = Norm(s);
  for (size_t i = 0; i < s.size(); ++i) s[i] = token.decays[i] == 0 ? 0 : s[i] * token.decays[i];
  const double u = token.gain * (token.recalls ? v - Dot(s, token.k) : v);
  for (size_t i = 0; i < s.size(); ++i) s[i] += u * token.k[i];
  const double largest = std::fmax(std::fmax(before, Norm(s)), std::abs(v));
  const double roundings = static_cast<double>(s.size() + 16) * kEpsilon * largest;
  // Nothing is kept of a row that was not finite, unless it still is not.
  row.error = (std::isfinite(before) ? row.error * std::ranges::max(token.decays) : 0) + roundings;
  return {token.scale * Dot(s, token.q),
          std::abs(token.scale) * Norm(token.q) * (row.error + roundings)};
}

Bounded Activated(innertile_activation activation, Bounded x) {
  const auto y = static_cast<double>(Activate(activation, x.value));
  if (activation == INNERTILE_ACTIVATION_NONE || activation == INNERTILE_ACTIVATION_RELU)
    return {y, x.error};
  constexpr double kSteepest = 1.13;
  return {y, kSteepest * x.error +
                 8 * kEpsilon * std::max(std::abs(y), std::min(std::abs(x.value), 1.0))};
}

Bounded Within(double epsilons, double y) { return {y, epsilons * kEpsilon * std::abs(y)}; }
Bounded SumOf(double a, double b) { return {a + b, kEpsilon * (std::abs(a) + std::abs(b))}; }
Bounded OfExponential(double epsilons, double y) {
  return {y, (y == 0 ? 0 : epsilons * kEpsilon * y) + kLeastExponential};
}

// What a step knows of one row.
class StepRow {
 public:
  StepRow(const innertile_rows_problem& p, RowIndex row)
      : step_(p.step_count == 0 ? innertile_row_step{} : p.steps[0]),
        x_(RowOf(p.x, row, p.columns)),
        y_(RowOf(step_.operand, row, p.columns)),
        weight_(RowOf(step_.weight, row, 1, 1)[0]),
        n_(static_cast<double>(p.columns)),
        largest_(std::ranges::max(x_)),
        squares_(Dot(x_, x_)),
        mean_(std::accumulate(x_.begin(), x_.end(), 0.0) / n_) {
    for (const double x : x_) {
      magnitude_ += std::abs(x) / n_;
      variance_ += (x - mean_) * (x - mean_) / n_;
      exponentials_ += std::exp(x - largest_);
    }
  }

  [[nodiscard]] Bounded At(int64_t i) const {
    const double x = x_[i];
    const double first = step_.first;
    switch (step_.operation) {
      case INNERTILE_ROW_ADD:
        return step_.weight.data == nullptr ? Within(0.5, x + y_[i]) : SumOf(x, y_[i] * weight_);
      case INNERTILE_ROW_MULTIPLY:
        return Within(0.5, x * y_[i]);
      case INNERTILE_ROW_DIVIDE:
        return Within(0.5, x / y_[i]);
      case INNERTILE_ROW_ROTATE_PAIRS:
        return Rotated(i, i - i % 2, 1);
      case INNERTILE_ROW_ROTATE_HALVES:
        return Rotated(i, i < step_.columns / 2 ? i : i - step_.columns / 2, step_.columns / 2);
      case INNERTILE_ROW_SCALE:
        return SumOf(x * first, step_.second);
      case INNERTILE_ROW_CLAMP:
        return {std::clamp<double>(x, first, step_.second), 0};
      case INNERTILE_ROW_RELU:
        return Activated(INNERTILE_ACTIVATION_RELU, {x, 0});
      case INNERTILE_ROW_GELU:
        return Activated(INNERTILE_ACTIVATION_GELU, {x, 0});
      case INNERTILE_ROW_GELU_TANH:
        return Activated(INNERTILE_ACTIVATION_GELU_TANH, {x, 0});
      case INNERTILE_ROW_SILU:
        return Activated(INNERTILE_ACTIVATION_SILU, {x, 0});
      case INNERTILE_ROW_SIGMOID:
        return OfExponential(8 + std::max(-x, 0.0), 1 / (1 + std::exp(-x)));
      case INNERTILE_ROW_TANH:
        return Within(8, std::tanh(x));
      case INNERTILE_ROW_SOFTPLUS:
        return OfExponential(8 + std::max(-x, 0.0),
                             std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))));
      case INNERTILE_ROW_EXP:
        return OfExponential(4 + std::abs(x), std::exp(x));
      case INNERTILE_ROW_SQUARE:
        return Within(0.5, x * x);
      case INNERTILE_ROW_RMS_NORM:
        return Within(n_ / 4 + 4, x / std::sqrt(squares_ / n_ + first));
      case INNERTILE_ROW_LAYER_NORM: {
        const double deviation = std::sqrt(variance_ + first);
        return {(x - mean_) / deviation,
                (n_ + 8) * kEpsilon * (std::abs(x - mean_) + magnitude_) / deviation};
      }
      case INNERTILE_ROW_L2_NORM:
        return Within(n_ / 4 + 4, x / std::max(std::sqrt(squares_), first));
      case INNERTILE_ROW_SOFTMAX:
        return OfExponential(n_ + 12 + 2 * (largest_ - x), std::exp(x - largest_) / exponentials_);
      case INNERTILE_ROW_REPLACE_NAN:
        return {std::isnan(x) ? first : x, 0};
      default:
        return {x, 0};
    }
  }

 private:
  [[nodiscard]] Bounded Rotated(int64_t i, int64_t first, int64_t distance) const {
    if (i >= step_.columns) return {x_[i], 0};
    const int64_t second = first + distance;
    return i == first ? SumOf(x_[first] * y_[first], -x_[second] * y_[second])
                      : SumOf(x_[second] * y_[first], x_[first] * y_[second]);
  }

  innertile_row_step step_;
  Vector x_;
  Vector y_;
  double weight_;
  double n_;
  double largest_;
  double squares_;
  double mean_;
  double magnitude_ = 0;
  double variance_ = 0;
  double exponentials_ = 0;
};

bool Holds(const Bounded& expected, innertile_type type, double actual) {
  if (std::isnan(expected.value)) return std::isnan(actual);
  if (actual == Round(type, expected.value)) return true;
  const double rounding =
      type == INNERTILE_F32 ? 0 : HalfStep(type, std::abs(expected.value) + expected.error);
  return std::isfinite(expected.value) &&
         std::abs(actual - expected.value) <= expected.error + rounding + kLeastNormal;
}

}  // namespace

RecurrentResult ExpectRecurrence(const innertile_linear_attention_problem& p) {
  RecurrentResult result;
  result.states.resize(1 + std::min(p.snapshots, std::max<int64_t>(p.tokens - 1, 0)));
  for (int64_t line = 0; line < p.batches * p.heads; ++line) {
    const auto at = [&](int64_t row) { return RowIndex{line / p.heads, line % p.heads, row}; };
    std::vector<StateRow> rows(p.value_depth);
    for (int64_t i = 0; i < p.value_depth; ++i) rows[i].values = FirstState(p, at(i), p.depth);
    const auto keep = [&](int64_t tokens_left) {
      if (tokens_left >= std::ssize(result.states)) return;
      for (const StateRow& row : rows) {
        for (const double s : row.values) result.states[tokens_left].push_back({s, row.error});
      }
    };
    keep(p.tokens);
    for (int64_t t = 0; t < p.tokens; ++t) {
      const Token token = TokenOf(p, at(t));
      for (int64_t i = 0; const double v : RowOf(p.v, at(t), p.value_depth))
        result.out.push_back(Advance(token, v, rows[i++]));
      keep(p.tokens - 1 - t);
    }
  }
  return result;
}

RecurrentResult ExpectConvolution(const innertile_causal_conv_problem& p) {
  RecurrentResult result = {BoundedArray(p.batches * p.tokens * p.channels), {{}}};
  const Vector bias = RowOf(p.bias, {}, p.channels);
  innertile_heads_input by_channels = p.x;
  std::swap(by_channels.row_stride, by_channels.column_stride);
  for (int64_t line = 0; line < p.batches * p.channels; ++line) {
    const RowIndex channel = {line / p.channels, 0, line % p.channels};
    const Vector w = RowOf(p.w, {0, 0, channel.row}, p.taps);
    Vector x = FirstState(p, channel, p.taps - 1);
    for (const double value : RowOf(by_channels, channel, p.tokens)) x.push_back(value);
    for (int64_t t = 0; t < p.tokens; ++t) {
      double sum = bias[channel.row];
      double size = std::abs(sum);
      for (int64_t i = 0; i < p.taps; ++i) {
        sum += w[i] * x[t + i];
        size += std::abs(w[i] * x[t + i]);
      }
      result.out[(channel.batch * p.tokens + t) * p.channels + channel.row] =
          Activated(p.activation, {sum, static_cast<double>(p.taps + 1) * kEpsilon * size});
    }
    for (size_t i = p.tokens; i < x.size(); ++i) result.states[0].push_back({x[i], 0});
  }
  return result;
}

BoundedArray ExpectStep(const innertile_rows_problem& p) {
  BoundedArray result;
  for (int64_t i = 0; i < p.batches * p.heads * p.rows; ++i) {
    const StepRow row(p, {i / p.rows / p.heads, i / p.rows % p.heads, i % p.rows});
    for (int64_t column = 0; column < p.columns; ++column) result.push_back(row.At(column));
  }
  return result;
}

std::string FaultOf(const HeadsArray& actual, const BoundedArray& expected) {
  size_t next = 0;
  for (const RowIndex row : actual.Rows()) {
    const Vector values = actual.Row(row);
    for (size_t i = 0; i < values.size(); ++i) {
      const Bounded& bounded = expected.at(next++);
      if (Holds(bounded, actual.Input().type, values[i])) continue;
      std::ostringstream text;
      text.precision(9);
      text << "[" << row.batch << ", " << row.head << ", " << row.row << ", " << i << "] is "
           << values[i] << ", not within " << bounded.error << " of " << bounded.value;
      return text.str();
    }
  }
  if (next != expected.size()) return "the sizes differ";
  return actual.GapsArePoison() ? "" : "a gap was written";
}

}  // namespace innertile::test
