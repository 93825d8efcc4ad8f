// innertile.attention: checks its arrays and options.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_ATTENTION_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_ATTENTION_H_

#include "python/core/arrays/array.h"

namespace innertile::python {

// The arguments are the public function's, in its order. All from `mask` on may be None.
nb::object AttendToArrays(nb::handle q, nb::handle k, nb::handle v, nb::handle mask, bool causal,
                          nb::handle scale, nb::handle softcap, nb::handle alibi, nb::handle sinks,
                          nb::handle out, nb::handle out_dtype);

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_ATTENTION_H_
