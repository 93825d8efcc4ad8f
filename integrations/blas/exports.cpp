// The exported names. A family is a prefix, a suffix and whether its integers are always 64-bit.
#include <complex>
#include <cstdint>
#include <type_traits>

#include "entry.h"
#include "integers.h"

using namespace innertile::blas;  // NOLINT(google-build-using-namespace)

namespace {

// CBLAS takes a real alpha or beta by value, and a complex one by its address.
template <typename Number>
using Factor = std::conditional_t<kIsComplex<Number>, const Number*, Number>;

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming): BLAS fixes the names.
#define LIST(...) __VA_ARGS__

// `reading` is what to do with a Call, in terms of the parameters.
#define ENTRY(prefix, suffix, routine, parameters, arguments, reading)                       \
  EXPORT __attribute__((flatten)) void prefix##routine##suffix parameters {                  \
    static constinit Name name = {prefix##family##suffix, #routine};                         \
    using Reader = decltype([](auto call, LIST parameters) { return call.reading; });        \
    [[clang::musttail]] return Enter<name, prefix##family##suffix.has_wide_integers, Reader> \
        arguments;                                                                           \
  }

#define GEMM(prefix, suffix, letter, In, Number)                                                 \
  ENTRY(prefix, suffix, cblas_##letter##gemm,                                                    \
        (int layout, int trans_a, int trans_b, Integer m, Integer n, Integer k,                  \
         Factor<Number> alpha, const In* a, Integer lda, const In* b, Integer ldb,               \
         Factor<Number> beta, Number* c, Integer ldc),                                           \
        (layout, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc),                \
        By(layout).Gemm(TransposeOf(trans_a), TransposeOf(trans_b), m, n, k, alpha, a, lda, b,   \
                        ldb, beta, c, ldc))                                                      \
  ENTRY(prefix, suffix, letter##gemm_,                                                           \
        (const char* trans_a, const char* trans_b, Integers m, Integers n, Integers k,           \
         const Number* alpha, const In* a, Integers lda, const In* b, Integers ldb,              \
         const Number* beta, Number* c, Integers ldc),                                           \
        (trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc),                        \
        Gemm(TransposeOf(*trans_a), TransposeOf(*trans_b), m, n, k, alpha, a, lda, b, ldb, beta, \
             c, ldc))

#define GEMV(prefix, suffix, letter, Number)                                                      \
  ENTRY(                                                                                          \
      prefix, suffix, cblas_##letter##gemv,                                                       \
      (int layout, int trans, Integer m, Integer n, Factor<Number> alpha, const Number* a,        \
       Integer lda, const Number* x, Integer incx, Factor<Number> beta, Number* y, Integer incy), \
      (layout, trans, m, n, alpha, a, lda, x, incx, beta, y, incy),                               \
      By(layout).Gemv(TransposeOf(trans), m, n, alpha, a, lda, x, incx, beta, y, incy))           \
  ENTRY(prefix, suffix, letter##gemv_,                                                            \
        (const char* trans, Integers m, Integers n, const Number* alpha, const Number* a,         \
         Integers lda, const Number* x, Integers incx, const Number* beta, Number* y,             \
         Integers incy),                                                                          \
        (trans, m, n, alpha, a, lda, x, incx, beta, y, incy),                                     \
        Gemv(GemvTransposeOf(*trans, kIsComplex<Number>), m, n, alpha, a, lda, x, incx, beta, y,  \
             incy))

#define GEMMT(prefix, suffix, routine, Number)                                                 \
  ENTRY(prefix, suffix, cblas_##routine,                                                       \
        (int layout, int uplo, int trans_a, int trans_b, Integer n, Integer k,                 \
         Factor<Number> alpha, const Number* a, Integer lda, const Number* b, Integer ldb,     \
         Factor<Number> beta, Number* c, Integer ldc),                                         \
        (layout, uplo, trans_a, trans_b, n, k, alpha, a, lda, b, ldb, beta, c, ldc),           \
        By(layout).Gemmt(TriangleOf(uplo), TransposeOf(trans_a), TransposeOf(trans_b), n, k,   \
                         alpha, a, lda, b, ldb, beta, c, ldc))                                 \
  ENTRY(prefix, suffix, routine##_,                                                            \
        (const char* uplo, const char* trans_a, const char* trans_b, Integers n, Integers k,   \
         const Number* alpha, const Number* a, Integers lda, const Number* b, Integers ldb,    \
         const Number* beta, Number* c, Integers ldc),                                         \
        (uplo, trans_a, trans_b, n, k, alpha, a, lda, b, ldb, beta, c, ldc),                   \
        Gemmt(TriangleOf(*uplo), TransposeOf(*trans_a), TransposeOf(*trans_b), n, k, alpha, a, \
              lda, b, ldb, beta, c, ldc))

#define RANK_UPDATE(prefix, suffix, routine, Scalar, Number)                                      \
  ENTRY(prefix, suffix, cblas_##routine,                                                          \
        (int layout, int uplo, int trans, Integer n, Integer k, Factor<Scalar> alpha,             \
         const Number* a, Integer lda, Factor<Scalar> beta, Number* c, Integer ldc),              \
        (layout, uplo, trans, n, k, alpha, a, lda, beta, c, ldc),                                 \
        By(layout).RankUpdate(TriangleOf(uplo), TransposeOf(trans), n, k, alpha, a, lda, beta, c, \
                              ldc))                                                               \
  ENTRY(prefix, suffix, routine##_,                                                               \
        (const char* uplo, const char* trans, Integers n, Integers k, const Scalar* alpha,        \
         const Number* a, Integers lda, const Scalar* beta, Number* c, Integers ldc),             \
        (uplo, trans, n, k, alpha, a, lda, beta, c, ldc),                                         \
        RankUpdate(TriangleOf(*uplo), TransposeOf(*trans), n, k, alpha, a, lda, beta, c, ldc))

#define GROUPS(Flag, Number)                                                             \
  const Flag *trans_a, const Flag *trans_b, Integers m, Integers n, Integers k,          \
      const Number *alpha, const Number *const *a, Integers lda, const Number *const *b, \
      Integers ldb, const Number *beta, Number *const *c, Integers ldc
#define GROUP_ARGUMENTS \
  trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, groups, sizes
#define STRIDED_ARGUMENTS \
  m, n, k, alpha, a, lda, stride_a, b, ldb, stride_b, beta, c, ldc, stride_c, count

#define BATCHES(suffix, letter, Number)                                                          \
  ENTRY(, suffix, cblas_##letter##gemm_batch,                                                    \
        (int layout, GROUPS(int, Number), Integer groups, Integers sizes),                       \
        (layout, GROUP_ARGUMENTS), By(layout).GemmGroups(GROUP_ARGUMENTS))                       \
  ENTRY(, suffix, letter##gemm_batch_, (GROUPS(char, Number), Integers groups, Integers sizes),  \
        (GROUP_ARGUMENTS), GemmGroups(GROUP_ARGUMENTS))                                          \
  ENTRY(, suffix, cblas_##letter##gemm_batch_strided,                                            \
        (int layout, int trans_a, int trans_b, Integer m, Integer n, Integer k,                  \
         Factor<Number> alpha, const Number* a, Integer lda, Integer stride_a, const Number* b,  \
         Integer ldb, Integer stride_b, Factor<Number> beta, Number* c, Integer ldc,             \
         Integer stride_c, Integer count),                                                       \
        (layout, trans_a, trans_b, STRIDED_ARGUMENTS),                                           \
        By(layout).GemmStrided(TransposeOf(trans_a), TransposeOf(trans_b), STRIDED_ARGUMENTS))   \
  ENTRY(, suffix, letter##gemm_batch_strided_,                                                   \
        (const char* trans_a, const char* trans_b, Integers m, Integers n, Integers k,           \
         const Number* alpha, const Number* a, Integers lda, Integers stride_a, const Number* b, \
         Integers ldb, Integers stride_b, const Number* beta, Number* c, Integers ldc,           \
         Integers stride_c, Integers count),                                                     \
        (trans_a, trans_b, STRIDED_ARGUMENTS),                                                   \
        GemmStrided(TransposeOf(*trans_a), TransposeOf(*trans_b), STRIDED_ARGUMENTS))

#define ROUTINES_OF_TYPE(prefix, suffix, letter, Number) \
  GEMM(prefix, suffix, letter, Number, Number)           \
  GEMV(prefix, suffix, letter, Number)                   \
  GEMMT(prefix, suffix, letter##gemmt, Number)           \
  GEMMT(prefix, suffix, letter##gemmtr, Number)          \
  RANK_UPDATE(prefix, suffix, letter##syrk, Number, Number)

#define STANDARD_ROUTINES(prefix, suffix, is_wide)               \
  FAMILY(prefix, suffix, is_wide)                                \
  ROUTINES_OF_TYPE(prefix, suffix, s, float)                     \
  ROUTINES_OF_TYPE(prefix, suffix, d, double)                    \
  ROUTINES_OF_TYPE(prefix, suffix, c, std::complex<float>)       \
  ROUTINES_OF_TYPE(prefix, suffix, z, std::complex<double>)      \
  RANK_UPDATE(prefix, suffix, cherk, float, std::complex<float>) \
  RANK_UPDATE(prefix, suffix, zherk, double, std::complex<double>)

#define EXTENSIONS(suffix)                \
  GEMM(, suffix, sb, uint16_t, float)     \
  BATCHES(suffix, s, float)               \
  BATCHES(suffix, d, double)              \
  BATCHES(suffix, c, std::complex<float>) \
  BATCHES(suffix, z, std::complex<double>)

STANDARD_ROUTINES(, , false)
STANDARD_ROUTINES(, 64_, true)        // NumPy 1's wheels, and Julia
STANDARD_ROUTINES(scipy_, , false)    // SciPy's wheels
STANDARD_ROUTINES(scipy_, 64_, true)  // NumPy 2's wheels
EXTENSIONS()
EXTENSIONS(64_)
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)
