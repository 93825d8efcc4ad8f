// The exported names. A family is a prefix, a suffix and the width of its integers.
#include <complex>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "routines.h"

using innertile::blas::Call;
using innertile::blas::GemvTransposeOf;
using innertile::blas::kColumnMajor;
using innertile::blas::kIsComplex;
using innertile::blas::TransposeOf;
using innertile::blas::TriangleOf;

namespace {

// CBLAS takes a real alpha or beta by value, and a complex one by its address.
template <typename Number>
using Factor = std::conditional_t<kIsComplex<Number>, const Number*, Number>;

template <typename Passed>
auto ValueOf(Passed factor) {
  if constexpr (std::is_pointer_v<Passed>) {
    return *factor;
  } else {
    return factor;
  }
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming): BLAS fixes the names.
#define EXPORT extern "C" INNERTILE_API

// Weak references, unlike dlsym, make the linker export the handlers of a program that links this.
#define HANDLERS(prefix, suffix, Int)                                                           \
  EXPORT __attribute__((weak)) void prefix##xerbla_##suffix(const char*, const Int*, size_t);   \
  EXPORT __attribute__((weak)) void prefix##cblas_xerbla##suffix(Int, const char*, const char*, \
                                                                 ...);

#define CALL(prefix, suffix, Int, name, layout) \
  Call<Int>({prefix##xerbla_##suffix, prefix##cblas_xerbla##suffix}, #name, layout)

#define GEMM(prefix, suffix, Int, letter, In, Number)                                              \
  EXPORT void prefix##cblas_##letter##gemm##suffix(                                                \
      int layout, int trans_a, int trans_b, Int m, Int n, Int k, Factor<Number> alpha,             \
      const In* a, Int lda, const In* b, Int ldb, Factor<Number> beta, Number* c, Int ldc) {       \
    CALL(prefix, suffix, Int, cblas_##letter##gemm, layout)                                        \
        .Gemm(TransposeOf(trans_a), TransposeOf(trans_b), m, n, k, ValueOf(alpha), a, lda, b, ldb, \
              ValueOf(beta), c, ldc);                                                              \
  }                                                                                                \
  EXPORT void prefix##letter##gemm_##suffix(                                                       \
      const char* trans_a, const char* trans_b, const Int* m, const Int* n, const Int* k,          \
      const Number* alpha, const In* a, const Int* lda, const In* b, const Int* ldb,               \
      const Number* beta, Number* c, const Int* ldc) {                                             \
    CALL(prefix, suffix, Int, letter##gemm_, kColumnMajor)                                         \
        .Gemm(TransposeOf(*trans_a), TransposeOf(*trans_b), *m, *n, *k, *alpha, a, *lda, b, *ldb,  \
              *beta, c, *ldc);                                                                     \
  }

#define GEMV(prefix, suffix, Int, letter, Number)                                                 \
  EXPORT void prefix##cblas_##letter##gemv##suffix(                                               \
      int layout, int trans, Int m, Int n, Factor<Number> alpha, const Number* a, Int lda,        \
      const Number* x, Int incx, Factor<Number> beta, Number* y, Int incy) {                      \
    CALL(prefix, suffix, Int, cblas_##letter##gemv, layout)                                       \
        .Gemv(TransposeOf(trans), m, n, ValueOf(alpha), a, lda, x, incx, ValueOf(beta), y, incy); \
  }                                                                                               \
  EXPORT void prefix##letter##gemv_##suffix(const char* trans, const Int* m, const Int* n,        \
                                            const Number* alpha, const Number* a, const Int* lda, \
                                            const Number* x, const Int* incx, const Number* beta, \
                                            Number* y, const Int* incy) {                         \
    CALL(prefix, suffix, Int, letter##gemv_, kColumnMajor)                                        \
        .Gemv(GemvTransposeOf(*trans, kIsComplex<Number>), *m, *n, *alpha, a, *lda, x, *incx,     \
              *beta, y, *incy);                                                                   \
  }

#define GEMMT(prefix, suffix, Int, name, Number)                                                   \
  EXPORT void prefix##cblas_##name##suffix(int layout, int uplo, int trans_a, int trans_b, Int n,  \
                                           Int k, Factor<Number> alpha, const Number* a, Int lda,  \
                                           const Number* b, Int ldb, Factor<Number> beta,          \
                                           Number* c, Int ldc) {                                   \
    CALL(prefix, suffix, Int, cblas_##name, layout)                                                \
        .Gemmt(TriangleOf(uplo), TransposeOf(trans_a), TransposeOf(trans_b), n, k, ValueOf(alpha), \
               a, lda, b, ldb, ValueOf(beta), c, ldc);                                             \
  }                                                                                                \
  EXPORT void prefix##name##_##suffix(                                                             \
      const char* uplo, const char* trans_a, const char* trans_b, const Int* n, const Int* k,      \
      const Number* alpha, const Number* a, const Int* lda, const Number* b, const Int* ldb,       \
      const Number* beta, Number* c, const Int* ldc) {                                             \
    CALL(prefix, suffix, Int, name##_, kColumnMajor)                                               \
        .Gemmt(TriangleOf(*uplo), TransposeOf(*trans_a), TransposeOf(*trans_b), *n, *k, *alpha, a, \
               *lda, b, *ldb, *beta, c, *ldc);                                                     \
  }

#define RANK_UPDATE(prefix, suffix, Int, name, Scalar, Number)                                 \
  EXPORT void prefix##cblas_##name##suffix(int layout, int uplo, int trans, Int n, Int k,      \
                                           Factor<Scalar> alpha, const Number* a, Int lda,     \
                                           Factor<Scalar> beta, Number* c, Int ldc) {          \
    CALL(prefix, suffix, Int, cblas_##name, layout)                                            \
        .RankUpdate(TriangleOf(uplo), TransposeOf(trans), n, k, ValueOf(alpha), a, lda,        \
                    ValueOf(beta), c, ldc);                                                    \
  }                                                                                            \
  EXPORT void prefix##name##_##suffix(                                                         \
      const char* uplo, const char* trans, const Int* n, const Int* k, const Scalar* alpha,    \
      const Number* a, const Int* lda, const Scalar* beta, Number* c, const Int* ldc) {        \
    CALL(prefix, suffix, Int, name##_, kColumnMajor)                                           \
        .RankUpdate(TriangleOf(*uplo), TransposeOf(*trans), *n, *k, *alpha, a, *lda, *beta, c, \
                    *ldc);                                                                     \
  }

#define BATCHES(suffix, Int, letter, Number)                                                      \
  EXPORT void cblas_##letter##gemm_batch##suffix(                                                 \
      int layout, const int* trans_a, const int* trans_b, const Int* m, const Int* n,             \
      const Int* k, const Number* alpha, const Number* const* a, const Int* lda,                  \
      const Number* const* b, const Int* ldb, const Number* beta, Number* const* c,               \
      const Int* ldc, Int groups, const Int* sizes) {                                             \
    CALL(, suffix, Int, cblas_##letter##gemm_batch, layout)                                       \
        .GemmGroups(trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, groups,       \
                    sizes);                                                                       \
  }                                                                                               \
  EXPORT void letter##gemm_batch_##suffix(                                                        \
      const char* trans_a, const char* trans_b, const Int* m, const Int* n, const Int* k,         \
      const Number* alpha, const Number* const* a, const Int* lda, const Number* const* b,        \
      const Int* ldb, const Number* beta, Number* const* c, const Int* ldc, const Int* groups,    \
      const Int* sizes) {                                                                         \
    CALL(, suffix, Int, letter##gemm_batch_, kColumnMajor)                                        \
        .GemmGroups(trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, *groups,      \
                    sizes);                                                                       \
  }                                                                                               \
  EXPORT void cblas_##letter##gemm_batch_strided##suffix(                                         \
      int layout, int trans_a, int trans_b, Int m, Int n, Int k, Factor<Number> alpha,            \
      const Number* a, Int lda, Int stride_a, const Number* b, Int ldb, Int stride_b,             \
      Factor<Number> beta, Number* c, Int ldc, Int stride_c, Int count) {                         \
    CALL(, suffix, Int, cblas_##letter##gemm_batch_strided, layout)                               \
        .GemmStrided(TransposeOf(trans_a), TransposeOf(trans_b), m, n, k, ValueOf(alpha), a, lda, \
                     stride_a, b, ldb, stride_b, ValueOf(beta), c, ldc, stride_c, count);         \
  }                                                                                               \
  EXPORT void letter##gemm_batch_strided_##suffix(                                                \
      const char* trans_a, const char* trans_b, const Int* m, const Int* n, const Int* k,         \
      const Number* alpha, const Number* a, const Int* lda, const Int* stride_a, const Number* b, \
      const Int* ldb, const Int* stride_b, const Number* beta, Number* c, const Int* ldc,         \
      const Int* stride_c, const Int* count) {                                                    \
    CALL(, suffix, Int, letter##gemm_batch_strided_, kColumnMajor)                                \
        .GemmStrided(TransposeOf(*trans_a), TransposeOf(*trans_b), *m, *n, *k, *alpha, a, *lda,   \
                     *stride_a, b, *ldb, *stride_b, *beta, c, *ldc, *stride_c, *count);           \
  }

#define ROUTINES_OF_TYPE(prefix, suffix, Int, letter, Number) \
  GEMM(prefix, suffix, Int, letter, Number, Number)           \
  GEMV(prefix, suffix, Int, letter, Number)                   \
  GEMMT(prefix, suffix, Int, letter##gemmt, Number)           \
  GEMMT(prefix, suffix, Int, letter##gemmtr, Number)          \
  RANK_UPDATE(prefix, suffix, Int, letter##syrk, Number, Number)

#define STANDARD_ROUTINES(prefix, suffix, Int)                        \
  HANDLERS(prefix, suffix, Int)                                       \
  ROUTINES_OF_TYPE(prefix, suffix, Int, s, float)                     \
  ROUTINES_OF_TYPE(prefix, suffix, Int, d, double)                    \
  ROUTINES_OF_TYPE(prefix, suffix, Int, c, std::complex<float>)       \
  ROUTINES_OF_TYPE(prefix, suffix, Int, z, std::complex<double>)      \
  RANK_UPDATE(prefix, suffix, Int, cherk, float, std::complex<float>) \
  RANK_UPDATE(prefix, suffix, Int, zherk, double, std::complex<double>)

#define EXTENSIONS(suffix, Int)                \
  GEMM(, suffix, Int, sb, uint16_t, float)     \
  BATCHES(suffix, Int, s, float)               \
  BATCHES(suffix, Int, d, double)              \
  BATCHES(suffix, Int, c, std::complex<float>) \
  BATCHES(suffix, Int, z, std::complex<double>)

STANDARD_ROUTINES(, , int32_t)
STANDARD_ROUTINES(, 64_, int64_t)        // NumPy 1's wheels
STANDARD_ROUTINES(scipy_, , int32_t)     // SciPy's wheels
STANDARD_ROUTINES(scipy_, 64_, int64_t)  // NumPy 2's wheels
EXTENSIONS(, int32_t)
EXTENSIONS(64_, int64_t)
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)
