// The recurrent layers of transformers, on PyTorch's tensors and threads. Each is one call, with
// the small steps around it, since on one token an operation of PyTorch's costs more than its work.
// innertile/torch/_recurrent.py gives the shapes.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_RECURRENT_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_RECURRENT_H_

#include "python/core/arrays/array.h"

namespace innertile::python {

void DefineTorchRecurrent(nb::module_& module);

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_RECURRENT_H_
