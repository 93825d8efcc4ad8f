// Slots of ggml's devices and registries that more than one hook takes over. Each function throws
// if it cannot find its slot.
#ifndef INNERTILE_INTEGRATIONS_GGML_ABI_SLOTS_H_
#define INNERTILE_INTEGRATIONS_GGML_ABI_SLOTS_H_

#include "ggml/abi/host.h"

namespace innertile::ggml {

// The function by which a device accepts or refuses a node.
void*& NodeJudgeOf(Device* device);
// The function by which a registry finds others by name.
void*& FinderOf(Registry* registry);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_ABI_SLOTS_H_
