// The BLAS routines, once for every name: each checks its arguments in the reference's order, and
// describes its product. Each returns true if the call is to go back to the program's own BLAS.
#ifndef INNERTILE_INTEGRATIONS_BLAS_ROUTINES_H_
#define INNERTILE_INTEGRATIONS_BLAS_ROUTINES_H_

#include <innertile/innertile.h>

#include <algorithm>
#include <complex>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include "flags.h"
#include "multiply.h"
#include "product.h"
#include "report.h"
#include "route.h"

namespace innertile::blas {

enum class Look : uint8_t {
  kGlance,  // checks and computes nothing, and says true only where that is plain
  kFull,
};

// One call, under one of its names. A `Factor` is a number or its address.
template <typename Int, Look kLook>
class Call {
 public:
  Call(const Name& name, const Route& route) : name_(name), route_(route) {}

  // A call is column-major unless CBLAS says otherwise.
  Call& By(int layout) {
    layout_ = layout;
    return *this;
  }

  template <typename Factor, typename In, typename Number>
  bool Gemm(Transpose trans_a, Transpose trans_b, Int m, Int n, Int k, Factor alpha, const In* a,
            Int lda, const In* b, Int ldb, Factor beta, Number* c, Int ldc) const {
    const Shape shape = {trans_a, trans_b, m, n, k, lda, ldb, ldc};
    if (!Accepts(shape, 10, 13)) return HasRival();
    return Settle(ProductOf(Routine::kGemm, shape, a, b, c), alpha, beta);
  }

  template <typename Factor, typename Number>
  bool GemmStrided(Transpose trans_a, Transpose trans_b, Int m, Int n, Int k, Factor alpha,
                   const Number* a, Int lda, Int stride_a, const Number* b, Int ldb, Int stride_b,
                   Factor beta, Number* c, Int ldc, Int stride_c, Int count) const {
    const Shape shape = {trans_a, trans_b, m, n, k, lda, ldb, ldc};
    if (!Accepts(shape, 11, 15) || !Accepts({{count >= 0, {17}}})) return HasRival();
    const auto first = ProductOf(Routine::kBatch, shape, a, b, c);
    const Batch batch = {count, stride_a, stride_b, stride_c};
    if (IsRivalFaster(first) && first.IsStandard() && first.IsApartThroughout(batch)) return true;
    if constexpr (kLook == Look::kFull)
      Multiply(first.Problem(alpha, beta, name_.routine), batch, route_.lender);
    return false;
  }

  // Each group has its own shape, and takes the next sizes[group] pointers of a, b and c.
  template <typename Flag, typename Number>
  bool GemmGroups(const Flag* trans_a, const Flag* trans_b, const Int* m, const Int* n,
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
    // This stops at the first product for which `holds` is false.
    const auto all = [&](const auto& holds) {
      for (int64_t group = 0, i = 0; group < groups; ++group) {
        auto product = ProductOf<Number, Number>(Routine::kBatch, shape_of(group), {}, {}, {});
        for (const int64_t end = i + sizes[group]; i < end; ++i) {
          product.a.data = a[i];
          product.b.data = b[i];
          product.c.data = c[i];
          if (!holds(product, group)) return false;
        }
      }
      return true;
    };
    if (!Accepts({{HasLayout(), {0}}, {groups >= 0, {14}}})) return HasRival();
    for (Int group = 0; group < groups; ++group) {
      if (!Accepts(shape_of(group), 10, 13) || !Accepts({{sizes[group] >= 0, {15}}})) {
        return HasRival();
      }
    }
    if (!all([&](const auto& product, int64_t) { return !IsRivalFaster(product); }) &&
        all([&](const auto& product, int64_t) { return SuitsRival(product); })) {
      return true;
    }
    if constexpr (kLook == Look::kFull) {
      all([&](const auto& product, int64_t group) {
        return Multiply(product.Problem(alpha[group], beta[group], name_.routine), route_.lender);
      });
    }
    return false;
  }

  template <typename Factor, typename Number>
  bool Gemv(Transpose trans, Int m, Int n, Factor alpha, const Number* a, Int lda, const Number* x,
            Int incx, Factor beta, Number* y, Int incy) const {
    const Check rows = {m >= 0, {2, IsRowMajor() ? 3 : 2}};
    const Check columns = {n >= 0, {3, IsRowMajor() ? 2 : 3}};
    const bool legal = Accepts({{HasLayout(), {0}},
                                {trans.is_legal, {1}},
                                IsRowMajor() ? columns : rows,
                                IsRowMajor() ? rows : columns,
                                {Spans(lda, {}, m, n), {6}},
                                {incx != 0, {8}},
                                {incy != 0, {11}}});
    if (!legal) return HasRival();
    // Unlike gemm, an empty sum leaves y unscaled.
    if (m == 0 || n == 0) return false;
    if (trans.transposes) std::swap(m, n);
    const Transpose of_x = {.conjugates = trans.conjugates_vector};
    return Settle(Product<Number, Number>{Routine::kGemv,
                                          m,
                                          1,
                                          n,
                                          MatrixOf(a, trans, lda),
                                          {x, incx, true, of_x},
                                          {y, incy, true}},
                  alpha, beta);
  }

  template <typename Factor, typename Number>
  bool Gemmt(innertile_triangle triangle, Transpose trans_a, Transpose trans_b, Int n, Int k,
             Factor alpha, const Number* a, Int lda, const Number* b, Int ldb, Factor beta,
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
    if (!legal) return HasRival();
    auto product = ProductOf(Routine::kGemmt, {trans_a, trans_b, n, n, k, lda, ldb, ldc}, a, b, c);
    product.triangle = triangle;
    return Settle(product, alpha, beta);
  }

  // This is syrk; or with real factors for complex matrices, herk.
  template <typename Factor, typename Number>
  bool RankUpdate(innertile_triangle triangle, Transpose trans, Int n, Int k, Factor alpha,
                  const Number* a, Int lda, Factor beta, Number* c, Int ldc) const {
    constexpr bool kIsHermitian = !std::is_same_v<decltype(ValueOf(alpha)), Number>;
    const bool suits =
        !kIsComplex<Number> || trans.conjugates == (kIsHermitian && trans.transposes);
    const bool legal = Accepts({{HasLayout(), {0}},
                                {triangle != INNERTILE_WHOLE, {1}},
                                {trans.is_legal && suits, {2}},
                                {n >= 0, {3}},
                                {k >= 0, {4}},
                                {Spans(lda, trans, n, k), {7}},
                                {Spans(ldc, {}, n, n), {10}}});
    if (!legal) return HasRival();
    const Transpose other = {.transposes = !trans.transposes,
                             .conjugates = kIsHermitian && !trans.transposes};
    auto product = ProductOf(Routine::kRankUpdate, {trans, other, n, n, k, lda, lda, ldc}, a, a, c);
    product.triangle = triangle;
    product.has_real_diagonal = kIsHermitian;
    return Settle(product, alpha, beta);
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

  bool HasRival() const { return route_.rival != Rival::kNone; }
  bool IsRowMajor() const { return layout_ == kRowMajor; }
  bool HasLayout() const { return IsRowMajor() || layout_ == kColumnMajor; }
  bool RowsAreContiguous(Transpose trans) const { return IsRowMajor() != trans.transposes; }

  // The reference also refuses 0 for lines that are empty, but OpenBLAS does not.
  bool Spans(int64_t leading, Transpose trans, int64_t rows, int64_t columns) const {
    return leading >= (RowsAreContiguous(trans) ? columns : rows);
  }

  // The first check that fails is reported, unless the program's own BLAS will do that.
  [[gnu::always_inline]] bool Accepts(std::initializer_list<Check> checks) const {
    if (kLook == Look::kGlance) return true;
    // Unrolled, the list is never built.
#pragma GCC unroll 9
    for (const Check& check : checks) {
      if (check.holds) continue;
      if (!HasRival())
        Report(HandlersOf(name_.family), name_.routine, IsRowMajor(), check.otherwise);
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

  template <typename T>
  Matrix<T> MatrixOf(T* data, Transpose trans, int64_t leading) const {
    return {data, leading, RowsAreContiguous(trans), trans};
  }

  template <typename In, typename Number>
  Product<In, Number> ProductOf(Routine routine, const Shape& shape, const In* a, const In* b,
                                Number* c) const {
    return {routine,
            shape.m,
            shape.n,
            shape.k,
            MatrixOf(a, shape.trans_a, shape.lda),
            MatrixOf(b, shape.trans_b, shape.ldb),
            MatrixOf(c, {}, shape.ldc)};
  }

  bool IsRivalFaster(const auto& product) const { return IsFaster(route_.rival, product.ToWork()); }

  // Whether any BLAS can be trusted with the product.
  bool SuitsRival(const auto& product) const {
    return product.IsStandard() &&
           (product.IsPlainlyApart() || (kLook == Look::kFull && product.IsApart()));
  }

  bool Settle(const auto& product, auto alpha, auto beta) const {
    if (IsRivalFaster(product) && SuitsRival(product)) return true;
    if constexpr (kLook == Look::kFull) {
      const bool may_give_up = HasRival() && SuitsRival(product);
      return !Multiply(product.Problem(alpha, beta, name_.routine), route_.lender, may_give_up);
    }
    return false;
  }

  const Name& name_;
  const Route& route_;
  int layout_ = kColumnMajor;
};

}  // namespace innertile::blas

#endif  // INNERTILE_INTEGRATIONS_BLAS_ROUTINES_H_
