// One product as BLAS describes it, which is all that decides who computes it.
#ifndef INNERTILE_INTEGRATIONS_BLAS_PRODUCT_H_
#define INNERTILE_INTEGRATIONS_BLAS_PRODUCT_H_

#include <innertile/innertile.h>

#include <complex>
#include <cstdint>
#include <cstdlib>
#include <type_traits>

#include "flags.h"
#include "lines.h"
#include "multiply.h"
#include "rival.h"

namespace innertile::blas {

template <typename T>
constexpr innertile_type kTypeOf = std::is_same_v<T, double>                 ? INNERTILE_F64
                                   : std::is_same_v<T, float>                ? INNERTILE_F32
                                   : std::is_same_v<T, std::complex<double>> ? INNERTILE_C128
                                   : std::is_same_v<T, std::complex<float>>  ? INNERTILE_C64
                                                                             : INNERTILE_BF16;

template <typename Factor>
auto ValueOf(Factor factor) {
  if constexpr (std::is_pointer_v<Factor>) {
    return *factor;
  } else {
    return factor;
  }
}

// An operand after its transposition. A vector is one column, and its increment is `leading`.
template <typename T>
struct Matrix {
  T* data;  // the lowest address
  int64_t leading;
  bool has_contiguous_rows;
  Transpose trans = {};

  [[nodiscard]] Lines LinesOf(int64_t rows, int64_t columns) const {
    return has_contiguous_rows ? Lines::Of(data, rows, columns, std::abs(leading))
                               : Lines::Of(data, columns, rows, std::abs(leading));
  }

  template <typename Operand>
  [[nodiscard]] Operand As(int64_t rows) const {
    constexpr innertile_type kType = kTypeOf<std::remove_const_t<T>>;
    if (!has_contiguous_rows) return {data, kType, 1, leading};
    // With a negative increment, a vector starts at its far end.
    return {leading < 0 ? data - (rows - 1) * leading : data, kType, leading, 1};
  }
};

template <typename In, typename Number>
struct Product {
  Routine routine;
  int64_t m, n, k;
  Matrix<const In> a, b;
  Matrix<Number> c;
  innertile_triangle triangle = INNERTILE_WHOLE;
  bool has_real_diagonal = false;

  [[nodiscard]] Work ToWork() const {
    const auto size = [](int64_t value) { return static_cast<uint64_t>(value); };
    return {routine, kIsComplex<In>, size(m), size(n), size(k), a.has_contiguous_rows};
  }

  // Only OpenBLAS takes a conjugate without a transpose, or a leading dimension of 0.
  [[nodiscard]] bool IsStandard() const {
    const bool b_is_given = routine != Routine::kRankUpdate;
    return a.trans.IsStandard() && a.leading != 0 && c.leading != 0 &&
           (!b_is_given || (b.trans.IsStandard() && b.leading != 0));
  }

  [[nodiscard]] bool IsPlainlyApart() const {
    const Lines result = c.LinesOf(m, n);
    return result.IsFarFrom(a.LinesOf(m, k)) && result.IsFarFrom(b.LinesOf(k, n));
  }

  [[nodiscard]] bool IsApart() const {
    const Lines result = c.LinesOf(m, n);
    return !ShareAByte(result, a.LinesOf(m, k)) && !ShareAByte(result, b.LinesOf(k, n));
  }

  // Whether the results of a batch that begins with this product are clear of all else.
  [[nodiscard]] bool IsApartThroughout(const Batch& batch) const {
    const auto whole = [&](const auto& matrix, int64_t rows, int64_t columns, int64_t stride) {
      const Lines one = matrix.LinesOf(rows, columns);
      const uint64_t bytes = one.count * one.pitch + (batch.count - 1) * stride * sizeof(Number);
      return Lines{one.start, 1, bytes, bytes};
    };
    const Lines results = whole(c, m, n, batch.c_stride);
    return batch.a_stride >= 0 && batch.b_stride >= 0 && batch.c_stride >= m * n &&
           results.IsFarFrom(whole(a, m, k, batch.a_stride)) &&
           results.IsFarFrom(whole(b, k, n, batch.b_stride));
  }

  template <typename Factor>
  [[nodiscard]] innertile_problem Problem(Factor alpha, Factor beta, const char* name) const {
    innertile_problem problem = innertile_problem_init();
    problem.m = m;
    problem.n = n;
    problem.k = k;
    problem.a = a.template As<innertile_input>(m);
    problem.b = b.template As<innertile_input>(k);
    problem.c = c.template As<innertile_output>(m);
    problem.alpha = std::real(ValueOf(alpha));
    problem.alpha_imaginary = std::imag(ValueOf(alpha));
    problem.beta = std::real(ValueOf(beta));
    problem.beta_imaginary = std::imag(ValueOf(beta));
    problem.conjugate_a = a.trans.conjugates;
    problem.conjugate_b = b.trans.conjugates;
    problem.triangle = triangle;
    problem.real_diagonal = has_real_diagonal;
    problem.name = name;
    return problem;
  }
};

}  // namespace innertile::blas

#endif  // INNERTILE_INTEGRATIONS_BLAS_PRODUCT_H_
