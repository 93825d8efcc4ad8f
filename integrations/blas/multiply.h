// Runs a checked BLAS call. BLAS has no status to return, so this gives the result unless it
// may give up.
#ifndef INNERTILE_INTEGRATIONS_BLAS_MULTIPLY_H_
#define INNERTILE_INTEGRATIONS_BLAS_MULTIPLY_H_

#include <innertile/innertile.h>

#include <complex>
#include <cstdint>
#include <type_traits>

#include "lender.h"

namespace innertile::blas {

template <typename T>
constexpr bool kIsComplex =
    std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;

// Strides count elements.
struct Batch {
  int64_t count = 1;
  int64_t a_stride = 0;
  int64_t b_stride = 0;
  int64_t c_stride = 0;
};

// C is f32, f64, c64 or c128. A and B have its type, or are bf16.
// If Innertile cannot run, this uses slow loops, or gives up with false and with C untouched.
bool Multiply(const innertile_problem& problem, const Lender& lender, bool may_give_up = false);
void Multiply(const innertile_problem& first, const Batch& batch, const Lender& lender);

}  // namespace innertile::blas

#endif  // INNERTILE_INTEGRATIONS_BLAS_MULTIPLY_H_
