// innertile.linear_attention and innertile.causal_conv: checks their arrays and options.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_RECURRENT_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_RECURRENT_H_

#include "python/core/arrays/array.h"

namespace innertile::python {

// The arguments are the public functions', in their order.
nb::object LinearAttentionOfArrays(nb::handle q, nb::handle k, nb::handle v, nb::handle state,
                                   nb::handle log_decay, nb::handle beta, nb::handle scale,
                                   nb::handle out);
nb::object CausalConvOfArrays(nb::handle x, nb::handle w, nb::handle state, nb::handle bias,
                              nb::handle activation, nb::handle out);

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_RECURRENT_H_
