// The BLAS routines, once for every name: each checks its arguments in the reference's order, and
// describes the product to Innertile.
#ifndef INNERTILE_INTEGRATIONS_BLAS_ROUTINES_H_
#define INNERTILE_INTEGRATIONS_BLAS_ROUTINES_H_

#include <innertile/innertile.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include "multiply.h"
#include "report.h"

namespace innertile::blas {

// CBLAS's constants.
constexpr int kRowMajor = 101;
constexpr int kColumnMajor = 102;

enum class Transpose { kNo, kYes, kIllegal };

inline Transpose TransposeOf(int cblas) {
  if (cblas == 111) return Transpose::kNo;
  return cblas == 112 || cblas == 113 ? Transpose::kYes : Transpose::kIllegal;
}

inline Transpose TransposeOf(char fortran) {
  const int lower_case = fortran | 0x20;
  if (lower_case == 'n') return Transpose::kNo;
  return lower_case == 't' || lower_case == 'c' ? Transpose::kYes : Transpose::kIllegal;
}

template <typename T>
constexpr innertile_type kTypeOf = std::is_same_v<T, double>  ? INNERTILE_F64
                                   : std::is_same_v<T, float> ? INNERTILE_F32
                                                              : INNERTILE_BF16;

// One call, under one of its names.
template <typename Int>
class Call {
 public:
  Call(const Handlers<Int>& handlers, const char* routine, int layout)
      : handlers_(handlers), routine_(routine), layout_(layout) {}

  template <typename In, typename Real>
  void Gemm(Transpose trans_a, Transpose trans_b, Int m, Int n, Int k, Real alpha, const In* a,
            Int lda, const In* b, Int ldb, Real beta, Real* c, Int ldc) const {
    const Shape shape = {trans_a, trans_b, m, n, k, lda, ldb, ldc};
    if (Accepts(shape, 10, 13)) Multiply(Product(shape, alpha, a, b, beta, c));
  }

  template <typename Real>
  void GemmStrided(Transpose trans_a, Transpose trans_b, Int m, Int n, Int k, Real alpha,
                   const Real* a, Int lda, Int stride_a, const Real* b, Int ldb, Int stride_b,
                   Real beta, Real* c, Int ldc, Int stride_c, Int count) const {
    const Shape shape = {trans_a, trans_b, m, n, k, lda, ldb, ldc};
    if (!Accepts(shape, 11, 15) || !Accepts({{count >= 0, {17}}})) return;
    Multiply(Product(shape, alpha, a, b, beta, c), {count, stride_a, stride_b, stride_c});
  }

  // Each group has its own shape, and takes the next sizes[group] pointers of a, b and c.
  template <typename Flag, typename Real>
  void GemmGroups(const Flag* trans_a, const Flag* trans_b, const Int* m, const Int* n,
                  const Int* k, const Real* alpha, const Real* const* a, const Int* lda,
                  const Real* const* b, const Int* ldb, const Real* beta, Real* const* c,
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

  template <typename Real>
  void Gemv(Transpose trans, Int m, Int n, Real alpha, const Real* a, Int lda, const Real* x,
            Int incx, Real beta, Real* y, Int incy) const {
    const Check rows = {m >= 0, {2, IsRowMajor() ? 3 : 2}};
    const Check columns = {n >= 0, {3, IsRowMajor() ? 2 : 3}};
    const bool legal = Accepts({{HasLayout(), {0}},
                                {trans != Transpose::kIllegal, {1}},
                                IsRowMajor() ? columns : rows,
                                IsRowMajor() ? rows : columns,
                                {Spans(lda, Transpose::kNo, m, n), {6}},
                                {incx != 0, {8}},
                                {incy != 0, {11}}});
    // Unlike gemm, an empty sum leaves y unscaled.
    if (!legal || m == 0 || n == 0) return;
    if (trans == Transpose::kYes) std::swap(m, n);
    innertile_problem problem = Problem(m, 1, n, alpha, beta);
    problem.a = Matrix<innertile_input>(a, trans, lda);
    problem.b = {FirstElement(x, n, incx), kTypeOf<Real>, incx, 1};
    problem.c = {FirstElement(y, m, incy), kTypeOf<Real>, incy, 1};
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
  bool RowsAreContiguous(Transpose trans) const {
    return IsRowMajor() == (trans == Transpose::kNo);
  }

  bool Spans(int64_t leading, Transpose trans, int64_t rows, int64_t columns) const {
    return leading >= std::max<int64_t>(1, RowsAreContiguous(trans) ? columns : rows);
  }

  // Reports the first check that fails.
  bool Accepts(std::initializer_list<Check> checks) const {
    const Check* failed = std::ranges::find(checks, false, &Check::holds);
    if (failed != checks.end()) Report(handlers_, routine_, IsRowMajor(), failed->otherwise);
    return failed == checks.end();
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
                    {shape.trans_a != Transpose::kIllegal, {1}},
                    {shape.trans_b != Transpose::kIllegal, {2}},
                    exchanged ? n : m,
                    exchanged ? m : n,
                    {shape.k >= 0, {5}},
                    exchanged ? ldb : lda,
                    exchanged ? lda : ldb,
                    {Spans(shape.ldc, Transpose::kNo, shape.m, shape.n), {ldc_position}}});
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

  innertile_problem Problem(int64_t m, int64_t n, int64_t k, double alpha, double beta) const {
    innertile_problem problem = innertile_problem_init();
    problem.m = m;
    problem.n = n;
    problem.k = k;
    problem.alpha = alpha;
    problem.beta = beta;
    problem.name = routine_;
    return problem;
  }

  template <typename In, typename Real>
  innertile_problem Product(const Shape& shape, Real alpha, const In* a, const In* b, Real beta,
                            Real* c) const {
    innertile_problem problem = Problem(shape.m, shape.n, shape.k, alpha, beta);
    problem.a = Matrix<innertile_input>(a, shape.trans_a, shape.lda);
    problem.b = Matrix<innertile_input>(b, shape.trans_b, shape.ldb);
    problem.c = Matrix<innertile_output>(c, Transpose::kNo, shape.ldc);
    return problem;
  }

  Handlers<Int> handlers_;
  const char* routine_;
  int layout_;
};

}  // namespace innertile::blas

#endif  // INNERTILE_INTEGRATIONS_BLAS_ROUTINES_H_
