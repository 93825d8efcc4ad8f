// Runs a checked BLAS call. BLAS has no status to return, so this always gives the result.
#ifndef INNERTILE_INTEGRATIONS_BLAS_MULTIPLY_H_
#define INNERTILE_INTEGRATIONS_BLAS_MULTIPLY_H_

#include <innertile/innertile.h>

#include <cstdint>

namespace innertile::blas {

// Strides count elements.
struct Batch {
  int64_t count = 1;
  int64_t a_stride = 0;
  int64_t b_stride = 0;
  int64_t c_stride = 0;
};

// C is f32 or f64. A and B have its type, or are bf16.
void Multiply(const innertile_problem& problem);
void Multiply(const innertile_problem& first, const Batch& batch);

}  // namespace innertile::blas

#endif  // INNERTILE_INTEGRATIONS_BLAS_MULTIPLY_H_
