// The plug-in brings no device: it hooks into ggml's CPU backend, so graphs stay in one piece. On
// every system ggml can load it as a backend, and a system's folder may add other ways in.
#ifndef INNERTILE_INTEGRATIONS_GGML_PLUGIN_H_
#define INNERTILE_INTEGRATIONS_GGML_PLUGIN_H_

#include "ggml/abi/host.h"

namespace innertile::ggml {

// The result is null if there is none.
Registry* FindCpuRegistry(const Library& ggml);

// Only the first call does anything, since programs load their backends more than once. The result
// is false if the plug-in has stepped aside.
bool Join(Registry* cpu_registry, const void* caller);

// Gives a registry with no devices. Null has ggml go on without a backend from the plug-in.
void* LoadAsBackend(const void* caller);

// Each system's folder has this. It throws the reason if Innertile's library cannot be called.
void RequireInnertile();

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_PLUGIN_H_
