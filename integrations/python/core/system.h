// What the module needs done differently on each system, in linux/ and windows/.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_SYSTEM_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_SYSTEM_H_

#include <cstdint>

namespace innertile::python {

// Calls `work` on up to `threads` of PyTorch's `team`. `entry` is the address of the function that
// starts them, which innertile._system finds.
void RunOnTorchTeam(uintptr_t entry, int32_t team, int32_t threads, void (*work)(void*),
                    void* argument);

// Tells the system that a large result is about to be written whole.
void AdviseOfLargeResult(void* data, uintptr_t bytes);

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_SYSTEM_H_
