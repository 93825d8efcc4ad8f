// How whole graphs come to the plug-in. A program asks ggml's CPU registry for the function that
// sets a backend's threads. The plug-in answers with one that also takes over the slot by which
// that backend computes a graph. It learns the slots, and the backend's settings, by probing.
#ifndef INNERTILE_INTEGRATIONS_GGML_ABI_BACKEND_H_
#define INNERTILE_INTEGRATIONS_GGML_ABI_BACKEND_H_

#include <optional>

#include "ggml/abi/host.h"

namespace innertile::ggml {

// What the program has told a backend.
struct BackendSettings {
  int threads;
  ThreadPool* pool;
  AbortCallback* should_abort;
  void* abort_data;
  bool wants_reference;  // the program checks fast kernels against ggml's plain ones
};

struct BackendHooks {
  int (*compute)(Backend*, Graph*);
  void (*forget)(Backend*);  // the backend is about to be freed
};

// Throws what it cannot find.
void LearnBackends(const BackendHooks& hooks);
// The backend's graphs go to the hooks from now on.
void Adopt(Backend* backend);
// So do those of every CPU backend whose threads the program sets.
void AdoptBackends();

BackendSettings SettingsOf(Backend* backend);
int ComputeByGgml(Backend* backend, Graph* graph);

// Gives the most threads that a pool allows, if the program has asked nothing else of them: no
// CPUs, priority or way of waiting. Otherwise the result is empty.
std::optional<int> ThreadsOfOrdinary(const ThreadPool* pool);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_ABI_BACKEND_H_
