#include "measure/reference.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <random>

#include "measure/operands.h"

namespace innertile::measure {
namespace {

constexpr int kRandomSamples = 124;
constexpr uint64_t kSeedOfC = 3;

std::vector<double> ColumnOfB(const Product& p, const std::byte* matrix, int64_t column,
                              const Dequantizer& dequantize) {
  if (IsBlockFormat(p.b)) {
    std::vector<float> values(p.k);
    dequantize(p.b, matrix + ByteCount(p.b, column * p.k), values);
    return {values.begin(), values.end()};
  }
  std::vector<double> values(p.k);
  const Storage b = StorageOfB(p);
  for (int64_t i = 0; i < p.k; ++i) values[i] = LoadValue(p.b, matrix, b.Index(i, column));
  return values;
}

// As a share of the root of the terms' summed squares. Rounding activations to 8 bits, or to the
// weights' type, errs by about 0.5% of that; one block lost in 64 errs by 12%.
double RelativeTolerance(const Product& p) {
  if (IsInteger(p.a)) return 0;
  if (p.a != p.b) return 0.05;
  const double epsilon = p.a == INNERTILE_F64 ? std::numeric_limits<double>::epsilon()
                                              : std::numeric_limits<float>::epsilon();
  return 16 * epsilon * std::sqrt(static_cast<double>(p.k));
}

// All ones are a NaN, which shows any output that a contender leaves out.
void ResetResult(const Workload& workload) {
  const Product& p = workload.product();
  if (p.accumulates) {
    FillRandom(ResultType(p), workload.c(), StorageOfC(p).Span(), kSeedOfC);
  } else {
    std::memset(workload.c(), 0xff, workload.c_bytes());
  }
}

}  // namespace

Reference::Reference(Workload& workload, const Dequantizer& dequantize) : workload_(&workload) {
  const Product& p = workload.product();
  const int64_t rows = p.m * p.used;
  if (p.accumulates) ResetResult(workload);
  for (const int64_t row : {int64_t{0}, rows - 1}) {
    for (const int64_t column : {int64_t{0}, p.n - 1}) {
      samples_.push_back(Compute(row, column, dequantize));
    }
  }
  std::mt19937_64 random(rows + p.n);
  for (int i = 0; i < kRandomSamples; ++i) {
    const int64_t index = std::uniform_int_distribution<int64_t>(0, (rows * p.n) - 1)(random);
    samples_.push_back(Compute(index / p.n, index % p.n, dequantize));
  }
}

Reference::Sample Reference::Compute(int64_t row, int64_t column,
                                     const Dequantizer& dequantize) const {
  const Product& p = workload_->product();
  const Call& call = workload_->first();
  const int64_t expert = p.experts > 1 ? call.ids[row] : 0;
  const int64_t a_row = (row / p.used * p.a_slots) + (row % p.used % p.a_slots);
  const std::vector<double> b =
      ColumnOfB(p, call.b + (expert * MatrixBytes(p)), column, dequantize);

  const Storage a = StorageOfA(p);
  const int64_t index = StorageOfC(p).Index(row, column);
  const double start = p.accumulates ? LoadValue(ResultType(p), workload_->c(), index) : 0;
  long double sum = start;  // wide enough to hold any sum of integers exactly
  double squares = start * start;
  for (int64_t i = 0; i < p.k; ++i) {
    const double term = LoadValue(p.a, call.a, a.Index(a_row, i)) * b[i];
    sum += term;
    squares += term * term;
  }
  if (IsInteger(p.a)) sum = static_cast<int32_t>(static_cast<int64_t>(sum));
  if (p.has_bias_and_gelu) {
    sum += LoadValue(INNERTILE_F32, workload_->bias(), column);
    sum *= std::erfc(-sum / std::numbers::sqrt2) / 2;
  }
  return {.index = index,
          .expected = static_cast<double>(sum),
          .tolerance = RelativeTolerance(p) * std::sqrt(squares)};
}

std::string Reference::Check(Contender& contender) const {
  const Product& p = workload_->product();
  ResetResult(*workload_);
  workload_->Rewind();
  contender.seconds_per_call = TimeTurn(contender, 1);

  const innertile_type type = ResultType(p);
  const Storage c = StorageOfC(p);
  const auto place = [&](int64_t i) {
    return fmt::format("C[{}, {}]", i / c.stride, i % c.stride);
  };
  for (const Sample& sample : samples_) {
    const double value = LoadValue(type, workload_->c(), sample.index);
    if (std::abs(value - sample.expected) > sample.tolerance) {
      return fmt::format("{} is {:.10g}, not {:.10g}", place(sample.index), value, sample.expected);
    }
  }
  if (IsInteger(type)) return {};
  for (int64_t row = 0; row < c.lines; ++row) {
    for (int64_t i = c.Index(row, 0); i < c.Index(row, p.n); ++i) {
      if (!std::isfinite(LoadValue(type, workload_->c(), i))) return place(i) + " is not finite";
    }
  }
  return {};
}

}  // namespace innertile::measure
