// Rounds floats to ggml's Q4_K, Q5_K and Q6_K. A block of 256 values is cut into groups, and
//
//   value = (block's scale * group's scale) * level - (block's minimum * group's minimum)
//
// where the block's two numbers are f16 and the others are small integers. Q6_K has no minimums.
// The search chooses them all for the least squared error.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_FORMATS_K_QUANTS_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_FORMATS_K_QUANTS_H_

#include "python/core/arrays/array.h"

namespace innertile::python {

// `values` is [blocks, 256], and all are finite. The result is uint8, [blocks, bytes of a block].
// It releases the GIL, so Python threads can share the work.
nb::object RoundToKQuants(nb::handle values, const char* format);

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_FORMATS_K_QUANTS_H_
