// Complex products and triangles between guard pages, with sums of std::complex<double> as the
// oracle.
#ifndef INNERTILE_TESTS_SUPPORT_COMPLEX_PRODUCT_H_
#define INNERTILE_TESTS_SUPPORT_COMPLEX_PRODUCT_H_

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <vector>

#include "innertile/innertile.h"
#include "support/choices.h"
#include "support/guarded_buffer.h"

namespace innertile::test {

using Number = std::complex<double>;

inline constexpr std::array<innertile_type, 4> kBlasTypes = {INNERTILE_F32, INNERTILE_F64,
                                                             INNERTILE_C64, INNERTILE_C128};

inline bool IsComplexType(innertile_type type) {
  return type == INNERTILE_C64 || type == INNERTILE_C128;
}
inline bool IsDouble(innertile_type type) {
  return type == INNERTILE_F64 || type == INNERTILE_C128;
}

struct Lines {
  bool by_columns = false;
  int64_t step = 1;  // between neighbours, which may be negative
  int64_t gap = 0;   // between lines
  Edge edge = Edge::kEnd;
};

// Matrices between guard pages. All but the elements that have been set is NaN.
class Matrices {
 public:
  Matrices(innertile_type type, int64_t count, int64_t rows, int64_t columns, const Lines& layout)
      : type_(type),
        bytes_((IsDouble(type) ? 8 : 4) * (IsComplexType(type) ? 2 : 1)),
        along_(layout.step),
        across_((layout.by_columns ? rows : columns) * std::abs(along_) + layout.gap),
        by_columns_(layout.by_columns),
        batch_stride_((by_columns_ ? columns : rows) * across_),
        buffer_(std::max<int64_t>(count * batch_stride_ - layout.gap, 0) * bytes_, layout.edge),
        first_(buffer_.data() +
               (along_ < 0 ? std::max<int64_t>(across_ - layout.gap - 1, 0) * bytes_ : 0)) {}

  template <typename Operand>
  Operand As() const {
    return {first_, type_, by_columns_ ? along_ : across_, by_columns_ ? across_ : along_,
            &batch_stride_};
  }

  void Set(int64_t matrix, int64_t row, int64_t column, Number value) {
    const std::complex<float> narrow(value);
    std::memcpy(At(matrix, row, column),
                IsDouble(type_) ? static_cast<const void*>(&value) : &narrow, bytes_);
  }

  [[nodiscard]] Number Get(int64_t matrix, int64_t row, int64_t column) const {
    Number wide;
    std::complex<float> narrow;
    std::memcpy(IsDouble(type_) ? static_cast<void*>(&wide) : &narrow, At(matrix, row, column),
                bytes_);
    return IsDouble(type_) ? wide : Number(narrow);
  }

  void Poison(int64_t matrix, int64_t row, int64_t column) {
    std::fill_n(At(matrix, row, column), bytes_, kPoison);
  }

  [[nodiscard]] std::vector<std::byte> Bytes() const {
    return {buffer_.data(), buffer_.data() + buffer_.size()};
  }
  void SetBytes(const std::vector<std::byte>& bytes) { std::ranges::copy(bytes, buffer_.data()); }

 private:
  [[nodiscard]] std::byte* At(int64_t matrix, int64_t row, int64_t column) const {
    if (by_columns_) std::swap(row, column);
    return first_ + (matrix * batch_stride_ + row * across_ + column * along_) * bytes_;
  }

  innertile_type type_;
  int64_t bytes_;
  int64_t along_;
  int64_t across_;
  bool by_columns_;
  int64_t batch_stride_;
  GuardedBuffer buffer_;
  std::byte* first_;
};

struct ComplexCase {
  innertile_type type = INNERTILE_C64;
  int64_t m = 5;
  int64_t n = 5;
  int64_t k = 5;
  int64_t batches = 1;
  std::array<Lines, 3> layouts = {};
  Number alpha = 1;
  Number beta = 0;
  bool conjugate_a = false;
  bool conjugate_b = false;
  innertile_triangle triangle = INNERTILE_WHOLE;
  bool real_diagonal = false;
  bool fractions = false;  // or else small integers, whose sums are exact
};

class ComplexProduct {
 public:
  explicit ComplexProduct(const ComplexCase& spec)
      : spec_(spec),
        a_(spec.type, spec.batches, spec.m, spec.k, spec.layouts[0]),
        b_(spec.type, spec.batches, spec.k, spec.n, spec.layouts[1]),
        c_(spec.type, spec.batches, spec.m, spec.n, spec.layouts[2]) {
    if (spec.alpha != 0.0) {
      a_values_ = Fill(a_, spec.m, spec.k);
      b_values_ = Fill(b_, spec.k, spec.n);
    }
    ForEachOutput([&](int64_t matrix, int64_t row, int64_t column) {
      c_values_.push_back(spec.beta == 0.0 ? 0 : Draw());
      if (spec.beta != 0.0) c_.Set(matrix, row, column, c_values_.back());
    });
    initial_ = c_.Bytes();
  }

  [[nodiscard]] innertile_problem Problem(int threads) const {
    innertile_problem problem = innertile_problem_init();
    problem.m = spec_.m;
    problem.n = spec_.n;
    problem.k = spec_.k;
    problem.a = a_.As<innertile_input>();
    problem.b = b_.As<innertile_input>();
    problem.c = c_.As<innertile_output>();
    problem.batch_rank = spec_.batches == 1 ? 0 : 1;
    problem.batch_shape = &spec_.batches;
    problem.alpha = spec_.alpha.real();
    problem.alpha_imaginary = spec_.alpha.imag();
    problem.beta = spec_.beta.real();
    problem.beta_imaginary = spec_.beta.imag();
    problem.conjugate_a = spec_.conjugate_a;
    problem.conjugate_b = spec_.conjugate_b;
    problem.triangle = spec_.triangle;
    problem.real_diagonal = spec_.real_diagonal;
    problem.threads = threads;
    return problem;
  }

  [[nodiscard]] std::vector<std::byte> Result() const { return c_.Bytes(); }

  // Puts C back as it was at first.
  void Restart() { c_.SetBytes(initial_); }

  // Uses the result up.
  testing::AssertionResult Check() {
    // With nothing to add and a beta of 1, C is left as it is, as BLAS's herk leaves it.
    const bool changes = spec_.beta != 1.0 || (spec_.alpha != 0.0 && spec_.k > 0);
    const double epsilon = IsDouble(spec_.type) ? 0x1p-52 : 0x1p-23;
    int64_t wrong = 0;
    size_t index = 0;
    ForEachOutput([&](int64_t matrix, int64_t row, int64_t column) {
      const Sum sum = SumOf(matrix, row, column);
      Number expected = spec_.alpha * sum.value + spec_.beta * c_values_[index++];
      if (spec_.real_diagonal && row == column && changes) expected.imag(0);
      const double bound =
          spec_.fractions ? static_cast<double>(2 * spec_.k + 1) * epsilon * sum.magnitude : 0;
      const Number error = c_.Get(matrix, row, column) - expected;
      if (!(std::abs(error.real()) <= bound && std::abs(error.imag()) <= bound)) ++wrong;
      c_.Poison(matrix, row, column);
    });
    if (wrong > 0) return testing::AssertionFailure() << wrong << " results are wrong";
    const std::vector<std::byte> rest = c_.Bytes();
    if (std::ranges::count(rest, kPoison) == std::ssize(rest)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "it wrote outside the result";
  }

 private:
  struct Sum {
    Number value;
    double magnitude;
  };

  Number Draw() {
    const auto part = [&] {
      return spec_.fractions ? static_cast<float>(random_.Real())
                             : static_cast<float>(random_.Between(-3, 3));
    };
    const double real = part();
    return {real, IsComplexType(spec_.type) ? part() : 0};
  }

  std::vector<Number> Fill(Matrices& matrices, int64_t rows, int64_t columns) {
    std::vector<Number> values(spec_.batches * rows * columns);
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      values[i] = Draw();
      matrices.Set(i / (rows * columns), i / columns % rows, i % columns, values[i]);
    }
    return values;
  }

  void ForEachOutput(const std::function<void(int64_t, int64_t, int64_t)>& visit) const {
    for (int64_t i = 0; i < spec_.batches * spec_.m * spec_.n; ++i) {
      const int64_t row = i / spec_.n % spec_.m;
      const int64_t column = i % spec_.n;
      if (spec_.triangle == INNERTILE_LOWER && column > row) continue;
      if (spec_.triangle == INNERTILE_UPPER && column < row) continue;
      visit(i / (spec_.m * spec_.n), row, column);
    }
  }

  [[nodiscard]] Sum SumOf(int64_t matrix, int64_t row, int64_t column) const {
    double real = 0;
    double imaginary = 0;
    double magnitude = 0;
    for (int64_t k = 0; k < spec_.k && spec_.alpha != 0.0; ++k) {
      Number a = a_values_[(matrix * spec_.m + row) * spec_.k + k];
      Number b = b_values_[(matrix * spec_.k + k) * spec_.n + column];
      if (spec_.conjugate_a) a = std::conj(a);
      if (spec_.conjugate_b) b = std::conj(b);
      real += a.real() * b.real() - a.imag() * b.imag();
      imaginary += a.real() * b.imag() + a.imag() * b.real();
      if (spec_.fractions) magnitude += std::sqrt(std::norm(a) * std::norm(b));
    }
    return {{real, imaginary}, magnitude};
  }

  ComplexCase spec_;
  Random random_{7};
  Matrices a_;
  Matrices b_;
  Matrices c_;
  std::vector<Number> a_values_;
  std::vector<Number> b_values_;
  std::vector<Number> c_values_;
  std::vector<std::byte> initial_;
};

// Chooses all but the sizes.
inline ComplexCase AnyComplexCase(Choices& choose, int64_t m, int64_t n, int64_t k) {
  ComplexCase spec = {.type = choose.OneOf(kBlasTypes), .m = m, .n = n, .k = k};
  if (m != n && !IsComplexType(spec.type))
    spec.type = IsDouble(spec.type) ? kBlasTypes[3] : kBlasTypes[2];
  for (Lines& layout : spec.layouts) {
    layout = {choose.OneIn(2), choose.OneOf(std::array{1, 1, 1, 1, 2, -1}),
              choose.Between(0, 1) * 3, choose.OneIn(2) ? Edge::kStart : Edge::kEnd};
  }
  if (m == n) spec.triangle = static_cast<int>(choose.Between(IsComplexType(spec.type) ? 0 : 1, 2));
  spec.real_diagonal =
      IsComplexType(spec.type) && spec.triangle != INNERTILE_WHOLE && choose.OneIn(2);
  spec.conjugate_a = choose.OneIn(2);
  spec.conjugate_b = choose.OneIn(2);
  spec.alpha = choose.OneOf(std::array<Number, 6>{1, 1, -2, {0, 1}, {2, -1}, 0});
  spec.beta = choose.OneOf(std::array<Number, 5>{0, 0, 1, 3, {-1, 2}});
  if (!IsComplexType(spec.type) || spec.real_diagonal) {
    spec.alpha.imag(0);
    spec.beta.imag(0);
  }
  return spec;
}

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_SUPPORT_COMPLEX_PRODUCT_H_
