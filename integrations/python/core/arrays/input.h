// The arguments that attention and the recurrent layers take alike.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_INPUT_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_INPUT_H_

#include "python/core/shapes/heads.h"

namespace innertile::python {

// An array, and the type of its values, which for blocks is not its dtype.
struct Input {
  Array array;  // null for one that is left out
  innertile_type type = 0;

  Heads View() const;
};

// Takes f32, f16 and bf16, and for a KV cache f8 too.
Input Floats(nb::handle value, const char* name, bool is_cache = false);
float Finite(nb::handle value, const char* name);

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_INPUT_H_
