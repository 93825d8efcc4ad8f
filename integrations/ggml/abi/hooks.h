// How ggml's CPU backend comes to call the plug-in. The backend keeps a list of extra buffer types,
// each with a C++ object, and asks those objects about every node, wherever its sources lie. The
// order of their virtual functions, and the arguments' layout, are learnt by recording calls.
#ifndef INNERTILE_INTEGRATIONS_GGML_ABI_HOOKS_H_
#define INNERTILE_INTEGRATIONS_GGML_ABI_HOOKS_H_

#include <string>

#include "ggml/abi/tensor.h"

namespace innertile::ggml {

// One of the threads that compute a node together.
struct Worker {
  int index;
  int count;
  const void* team;      // the same for all, and for no other graph that is running
  bool wants_reference;  // the program checks fast kernels against ggml's plain ones
};

struct Hooks {
  // Has the last word on a node that an extra buffer type, ggml's or the plug-in's, would support.
  bool (*supports)(BufferType* type, const Tensor& node);
  // Called for each node of a graph, on one thread, before any is computed.
  void (*plan)(const Tensor& node);
  // Called on every thread. All must say alike whether the node is done; if not, ggml computes it.
  bool (*compute)(const Worker& worker, const Tensor& node);
};

// Puts `own` in the backend's list or, where that list is hidden, shares the object of the first of
// ggml's types. Throws the reason if neither works. After a throw, call Detach().
void Attach(BufferType* own, const Hooks& hooks);
void Detach();

// Makes the attachment permanent, and routes ggml's own types through Hooks::supports. Returns why
// llama.cpp will not offer weights to `own`, or nothing if it will.
std::string FinishAttaching();

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_ABI_HOOKS_H_
