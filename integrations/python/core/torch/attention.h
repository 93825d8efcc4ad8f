// Attention on PyTorch tensors, and on PyTorch's own threads.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_ATTENTION_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_ATTENTION_H_

#include <cstdint>

#include "python/core/errors.h"

namespace innertile::python {

// q, k and v are [batch, heads, rows, depth]. The result is [batch, queries, heads, depth], as the
// next layer reads it, and has q's dtype. `mask` and `sinks` may be None. `team_entry` is as for
// TorchThreads.
nb::object AttendToTensors(nb::handle q, nb::handle k, nb::handle v, nb::handle mask,
                           nb::handle sinks, bool causal, float scale, uintptr_t team_entry,
                           int32_t threads);

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_ATTENTION_H_
