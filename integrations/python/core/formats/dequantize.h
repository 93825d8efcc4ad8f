// From the block formats that the package rounds to, back to floats. A gradient does this to every
// weight at every step, so it is not left to NumPy. The layouts are ggml's.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_FORMATS_DEQUANTIZE_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_FORMATS_DEQUANTIZE_H_

#include <cstdint>

#include "python/core/arrays/array.h"

namespace innertile::python {

// `data` is uint8, with whole blocks along its last axis. The result is f32, with their values
// there. The last two arguments are as for TorchThreads.
nb::object Dequantize(nb::handle data, const char* format, uintptr_t team_entry, int32_t threads);

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_FORMATS_DEQUANTIZE_H_
