// The exported names. A family is a prefix, a suffix and the width of its integers.
#include <cstddef>
#include <cstdint>

#include "routines.h"

using innertile::blas::Call;
using innertile::blas::kColumnMajor;
using innertile::blas::TransposeOf;

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming): BLAS fixes the names.
#define EXPORT extern "C" INNERTILE_API

// Weak references, unlike dlsym, make the linker export the handlers of a program that links this.
#define HANDLERS(prefix, suffix, Int)                                                           \
  EXPORT __attribute__((weak)) void prefix##xerbla_##suffix(const char*, const Int*, size_t);   \
  EXPORT __attribute__((weak)) void prefix##cblas_xerbla##suffix(Int, const char*, const char*, \
                                                                 ...);

#define CALL(prefix, suffix, Int, name, layout) \
  Call<Int>({prefix##xerbla_##suffix, prefix##cblas_xerbla##suffix}, #name, layout)

#define CBLAS_GEMM(prefix, suffix, Int, name, In, Real)                                            \
  EXPORT void prefix##name##suffix(int layout, int trans_a, int trans_b, Int m, Int n, Int k,      \
                                   Real alpha, const In* a, Int lda, const In* b, Int ldb,         \
                                   Real beta, Real* c, Int ldc) {                                  \
    CALL(prefix, suffix, Int, name, layout)                                                        \
        .Gemm(TransposeOf(trans_a), TransposeOf(trans_b), m, n, k, alpha, a, lda, b, ldb, beta, c, \
              ldc);                                                                                \
  }

#define GEMM_AND_GEMV(prefix, suffix, Int, letter, Real)                                          \
  CBLAS_GEMM(prefix, suffix, Int, cblas_##letter##gemm, Real, Real)                               \
  EXPORT void prefix##letter##gemm_##suffix(                                                      \
      const char* trans_a, const char* trans_b, const Int* m, const Int* n, const Int* k,         \
      const Real* alpha, const Real* a, const Int* lda, const Real* b, const Int* ldb,            \
      const Real* beta, Real* c, const Int* ldc) {                                                \
    CALL(prefix, suffix, Int, letter##gemm_, kColumnMajor)                                        \
        .Gemm(TransposeOf(*trans_a), TransposeOf(*trans_b), *m, *n, *k, *alpha, a, *lda, b, *ldb, \
              *beta, c, *ldc);                                                                    \
  }                                                                                               \
  EXPORT void prefix##cblas_##letter##gemv##suffix(                                               \
      int layout, int trans, Int m, Int n, Real alpha, const Real* a, Int lda, const Real* x,     \
      Int incx, Real beta, Real* y, Int incy) {                                                   \
    CALL(prefix, suffix, Int, cblas_##letter##gemv, layout)                                       \
        .Gemv(TransposeOf(trans), m, n, alpha, a, lda, x, incx, beta, y, incy);                   \
  }                                                                                               \
  EXPORT void prefix##letter##gemv_##suffix(const char* trans, const Int* m, const Int* n,        \
                                            const Real* alpha, const Real* a, const Int* lda,     \
                                            const Real* x, const Int* incx, const Real* beta,     \
                                            Real* y, const Int* incy) {                           \
    CALL(prefix, suffix, Int, letter##gemv_, kColumnMajor)                                        \
        .Gemv(TransposeOf(*trans), *m, *n, *alpha, a, *lda, x, *incx, *beta, y, *incy);           \
  }

#define BATCHES(suffix, Int, letter, Real)                                                         \
  EXPORT void cblas_##letter##gemm_batch##suffix(                                                  \
      int layout, const int* trans_a, const int* trans_b, const Int* m, const Int* n,              \
      const Int* k, const Real* alpha, const Real* const* a, const Int* lda, const Real* const* b, \
      const Int* ldb, const Real* beta, Real* const* c, const Int* ldc, Int groups,                \
      const Int* sizes) {                                                                          \
    CALL(, suffix, Int, cblas_##letter##gemm_batch, layout)                                        \
        .GemmGroups(trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, groups,        \
                    sizes);                                                                        \
  }                                                                                                \
  EXPORT void letter##gemm_batch_##suffix(                                                         \
      const char* trans_a, const char* trans_b, const Int* m, const Int* n, const Int* k,          \
      const Real* alpha, const Real* const* a, const Int* lda, const Real* const* b,               \
      const Int* ldb, const Real* beta, Real* const* c, const Int* ldc, const Int* groups,         \
      const Int* sizes) {                                                                          \
    CALL(, suffix, Int, letter##gemm_batch_, kColumnMajor)                                         \
        .GemmGroups(trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, *groups,       \
                    sizes);                                                                        \
  }                                                                                                \
  EXPORT void cblas_##letter##gemm_batch_strided##suffix(                                          \
      int layout, int trans_a, int trans_b, Int m, Int n, Int k, Real alpha, const Real* a,        \
      Int lda, Int stride_a, const Real* b, Int ldb, Int stride_b, Real beta, Real* c, Int ldc,    \
      Int stride_c, Int count) {                                                                   \
    CALL(, suffix, Int, cblas_##letter##gemm_batch_strided, layout)                                \
        .GemmStrided(TransposeOf(trans_a), TransposeOf(trans_b), m, n, k, alpha, a, lda, stride_a, \
                     b, ldb, stride_b, beta, c, ldc, stride_c, count);                             \
  }                                                                                                \
  EXPORT void letter##gemm_batch_strided_##suffix(                                                 \
      const char* trans_a, const char* trans_b, const Int* m, const Int* n, const Int* k,          \
      const Real* alpha, const Real* a, const Int* lda, const Int* stride_a, const Real* b,        \
      const Int* ldb, const Int* stride_b, const Real* beta, Real* c, const Int* ldc,              \
      const Int* stride_c, const Int* count) {                                                     \
    CALL(, suffix, Int, letter##gemm_batch_strided_, kColumnMajor)                                 \
        .GemmStrided(TransposeOf(*trans_a), TransposeOf(*trans_b), *m, *n, *k, *alpha, a, *lda,    \
                     *stride_a, b, *ldb, *stride_b, *beta, c, *ldc, *stride_c, *count);            \
  }

#define STANDARD_ROUTINES(prefix, suffix, Int) \
  HANDLERS(prefix, suffix, Int)                \
  GEMM_AND_GEMV(prefix, suffix, Int, s, float) \
  GEMM_AND_GEMV(prefix, suffix, Int, d, double)

#define EXTENSIONS(suffix, Int)                            \
  CBLAS_GEMM(, suffix, Int, cblas_sbgemm, uint16_t, float) \
  BATCHES(suffix, Int, s, float)                           \
  BATCHES(suffix, Int, d, double)

STANDARD_ROUTINES(, , int32_t)
STANDARD_ROUTINES(, 64_, int64_t)        // NumPy 1's wheels
STANDARD_ROUTINES(scipy_, , int32_t)     // SciPy's wheels
STANDARD_ROUTINES(scipy_, 64_, int64_t)  // NumPy 2's wheels
EXTENSIONS(, int32_t)
EXTENSIONS(64_, int64_t)
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)
