// The BLAS routines, once for every name: each checks its arguments in the reference's order, and
// describes the product to Innertile.
#ifndef INNERTILE_INTEGRATIONS_BLAS_ROUTINES_H_
#define INNERTILE_INTEGRATIONS_BLAS_ROUTINES_H_

#include <innertile/innertile.h>

#include <complex>
#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include "flags.h"
#include "multiply.h"
#include "report.h"

namespace innertile::blas {

template <typename T>
constexpr innertile_type kTypeOf = std::is_same_v<T, double>                 ? INNERTILE_F64
                                   : std::is_same_v<T, float>                ? INNERTILE_F32
                                   : std::is_same_v<T, std::complex<double>> ? INNERTILE_C128
                                   : std::is_same_v<T, std::complex<float>>  ? INNERTILE_C64
                                                                             : INNERTILE_BF16;

// One call, under one of its names.
template <typename Int>
class Call {
 public:
  Call(const Handlers<Int>& handlers, const char* routine, int layout)
      : handlers_(handlers), routine_(routine), layout_(layout) {}

  template <typename In, typename Number>
  void Gemm(Transpose trans_a, Transpose trans_b, Int m, Int n, Int k, Number alpha, const In* a,
            Int lda, const In* b, Int ldb, Number beta, Number* c, Int ldc) const {
    const Shape shape = {trans_a, trans_b, m, n, k, lda, ldb, ldc};
    if (Accepts(shape, 10, 13)) Multiply(Product(shape, alpha, a, b, beta, c));
  }

  template <typename Number>
  void GemmStrided(Transpose trans_a, Transpose trans_b, Int m, Int n, Int k, Number alpha,
                   const Number* a, Int lda, Int stride_a, const Number* b, Int ldb, Int stride_b,
                   Number beta, Number* c, Int ldc, Int stride_c, Int count) const {
    const Shape shape = {trans_a, trans_b, m, n, k, lda, ldb, ldc};
    if (!Accepts(shape, 11, 15) || !Accepts({{count >= 0, {17}}})) return;
    Multiply(Product(shape, alpha, a, b, beta, c), {count, stride_a, stride_b, stride_c});
  }

  // Each group has its own shape, and takes the next sizes[group] pointers of a, b and c.
  template <typename Flag, typename Number>
  void GemmGroups(const Flag* trans_a, const Flag* trans_b, const Int* m, const Int* n,
                  const Int* k, const Number* alpha, const Number* const* a, const Int* lda,
                  const Number* const* b, const Int* ldb, const Number* beta, Number* const* c,
                  const Int* ldc, Int groups, const Int* sizes) const {
    const auto shape_of = [&](Int i) -> Shape {
      return {TransposeOf(trans_a[i]),
              TransposeOf(trans_b[i]),
              m[i],
              n[i],
              k[i],
              lda[i],
              ldb[i],
              ldc[i]};
    };
    if (!Accepts({{HasLayout(), {0}}, {groups >= 0, {14}}})) return;
    for (Int group = 0; group < groups; ++group) {
      if (!Accepts(shape_of(group), 10, 13) || !Accepts({{sizes[group] >= 0, {15}}})) return;
    }
    for (Int group = 0; group < groups; ++group) {
      for (Int i = 0; i < sizes[group]; ++i) {
        Multiply(Product(shape_of(group), alpha[group], *a++, *b++, beta[group], *c++));
      }
    }
  }

  template <typename Number>
  void Gemv(Transpose trans, Int m, Int n, Number alpha, const Number* a, Int lda, const Number* x,
            Int incx, Number beta, Number* y, Int incy) const {
    const Check rows = {m >= 0, {2, IsRowMajor() ? 3 : 2}};
    const Check columns = {n >= 0, {3, IsRowMajor() ? 2 : 3}};
    const bool legal = Accepts({{HasLayout(), {0}},
                                {trans.is_legal, {1}},
                                IsRowMajor() ? columns : rows,
                                IsRowMajor() ? rows : columns,
                                {Spans(lda, {}, m, n), {6}},
                                {incx != 0, {8}},
                                {incy != 0, {11}}});
    // Unlike gemm, an empty sum leaves y unscaled.
    if (!legal || m == 0 || n == 0) return;
    if (trans.transposes) std::swap(m, n);
    innertile_problem problem = Problem(m, 1, n, alpha, beta);
    problem.a = Matrix<innertile_input>(a, trans, lda);
    problem.b = {FirstElement(x, n, incx), kTypeOf<Number>, incx, 1};
    problem.c = {FirstElement(y, m, incy), kTypeOf<Number>, incy, 1};
    problem.conjugate_a = trans.conjugates;
    problem.conjugate_b = trans.conjugates_vector;
    Multiply(problem);
  }

  template <typename Number>
  void Gemmt(innertile_triangle triangle, Transpose trans_a, Transpose trans_b, Int n, Int k,
             Number alpha, const Number* a, Int lda, const Number* b, Int ldb, Number beta,
             Number* c, Int ldc) const {
    const bool legal = Accepts({{HasLayout(), {0}},
                                {triangle != INNERTILE_WHOLE, {1}},
                                {trans_a.is_legal, {2}},
                                {trans_b.is_legal, {3}},
                                {n >= 0, {4}},
                                {k >= 0, {5}},
                                {Spans(lda, trans_a, n, k), {8}},
                                {Spans(ldb, trans_b, k, n), {10}},
                                {Spans(ldc, {}, n, n), {13}}});
    if (!legal) return;
    innertile_problem problem =
        Product({trans_a, trans_b, n, n, k, lda, ldb, ldc}, alpha, a, b, beta, c);
    problem.triangle = triangle;
    Multiply(problem);
  }

  // syrk; or with real factors for complex matrices, herk.
  template <typename Factor, typename Number>
  void RankUpdate(innertile_triangle triangle, Transpose trans, Int n, Int k, Factor alpha,
                  const Number* a, Int lda, Factor beta, Number* c, Int ldc) const {
    constexpr bool kIsHermitian = !std::is_same_v<Factor, Number>;
    const bool suits =
        !kIsComplex<Number> || trans.conjugates == (kIsHermitian && trans.transposes);
    const bool legal = Accepts({{HasLayout(), {0}},
                                {triangle != INNERTILE_WHOLE, {1}},
                                {trans.is_legal && suits, {2}},
                                {n >= 0, {3}},
                                {k >= 0, {4}},
                                {Spans(lda, trans, n, k), {7}},
                                {Spans(ldc, {}, n, n), {10}}});
    if (!legal) return;
    const Transpose other = {.transposes = !trans.transposes,
                             .conjugates = kIsHermitian && !trans.transposes};
    innertile_problem problem =
        Product<Number, Number>({trans, other, n, n, k, lda, lda, ldc}, alpha, a, a, beta, c);
    problem.triangle = triangle;
    problem.real_diagonal = kIsHermitian;
    Multiply(problem);
  }

 private:
  struct Shape {
    Transpose trans_a, trans_b;
    int64_t m, n, k, lda, ldb, ldc;
  };

  struct Check {
    bool holds;
    BadArgument otherwise;
  };

  bool IsRowMajor() const { return layout_ == kRowMajor; }
  bool HasLayout() const { return IsRowMajor() || layout_ == kColumnMajor; }
  bool RowsAreContiguous(Transpose trans) const { return IsRowMajor() != trans.transposes; }

  // The reference also refuses 0 for lines that are empty, but OpenBLAS does not.
  bool Spans(int64_t leading, Transpose trans, int64_t rows, int64_t columns) const {
    return leading >= (RowsAreContiguous(trans) ? columns : rows);
  }

  // Reports the first check that fails.
  [[gnu::always_inline]] bool Accepts(std::initializer_list<Check> checks) const {
    // Unrolled, the list is never built.
#pragma GCC unroll 9
    for (const Check& check : checks) {
      if (check.holds) continue;
      Report(handlers_, routine_, IsRowMajor(), check.otherwise);
      return false;
    }
    return true;
  }

  bool Accepts(const Shape& shape, int ldb_position, int ldc_position) const {
    const bool exchanged = IsRowMajor();
    const Check m = {shape.m >= 0, {3, exchanged ? 4 : 3}};
    const Check n = {shape.n >= 0, {4, exchanged ? 3 : 4}};
    const Check lda = {Spans(shape.lda, shape.trans_a, shape.m, shape.k),
                       {8, exchanged ? ldb_position : 8}};
    const Check ldb = {Spans(shape.ldb, shape.trans_b, shape.k, shape.n),
                       {ldb_position, exchanged ? 8 : ldb_position}};
    return Accepts({{HasLayout(), {0}},
                    {shape.trans_a.is_legal, {1}},
                    {shape.trans_b.is_legal, {2}},
                    exchanged ? n : m,
                    exchanged ? m : n,
                    {shape.k >= 0, {5}},
                    exchanged ? ldb : lda,
                    exchanged ? lda : ldb,
                    {Spans(shape.ldc, {}, shape.m, shape.n), {ldc_position}}});
  }

  template <typename Operand, typename T>
  Operand Matrix(T* data, Transpose trans, int64_t leading) const {
    constexpr innertile_type kType = kTypeOf<std::remove_const_t<T>>;
    if (RowsAreContiguous(trans)) return {data, kType, leading, 1};
    return {data, kType, 1, leading};
  }

  // With a negative increment, a vector starts at its far end.
  template <typename T>
  static T* FirstElement(T* lowest, int64_t length, int64_t increment) {
    return increment > 0 ? lowest : lowest - (length - 1) * increment;
  }

  innertile_problem Problem(int64_t m, int64_t n, int64_t k, std::complex<double> alpha,
                            std::complex<double> beta) const {
    innertile_problem problem = innertile_problem_init();
    problem.m = m;
    problem.n = n;
    problem.k = k;
    problem.alpha = alpha.real();
    problem.alpha_imaginary = alpha.imag();
    problem.beta = beta.real();
    problem.beta_imaginary = beta.imag();
    problem.name = routine_;
    return problem;
  }

  template <typename In, typename Number>
  innertile_problem Product(const Shape& shape, Number alpha, const In* a, const In* b, Number beta,
                            Number* c) const {
    innertile_problem problem = Problem(shape.m, shape.n, shape.k, alpha, beta);
    problem.a = Matrix<innertile_input>(a, shape.trans_a, shape.lda);
    problem.b = Matrix<innertile_input>(b, shape.trans_b, shape.ldb);
    problem.c = Matrix<innertile_output>(c, {}, shape.ldc);
    problem.conjugate_a = shape.trans_a.conjugates;
    problem.conjugate_b = shape.trans_b.conjugates;
    return problem;
  }

  Handlers<Int> handlers_;
  const char* routine_;
  int layout_;
};

}  // namespace innertile::blas

#endif  // INNERTILE_INTEGRATIONS_BLAS_ROUTINES_H_
