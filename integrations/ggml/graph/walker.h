// Computes whole graphs. One thread walks a graph's plan, and others help with each step that has
// enough work. Nobody waits for a thread to arrive. The helpers come from one of two places:
//
//   Innertile's pool   The calling thread also computes the few small nodes that are left to ggml.
//   ggml's threads     ggml gets a shorter graph, in which each run of the plug-in's steps is one
//                      node. This is for a graph that leaves much to ggml, for a program that has
//                      asked something of its threads, and for a graph that finds the pool in use.
#ifndef INNERTILE_INTEGRATIONS_GGML_GRAPH_WALKER_H_
#define INNERTILE_INTEGRATIONS_GGML_GRAPH_WALKER_H_

#include "ggml/abi/host.h"

namespace innertile::ggml {

// These two are the BackendHooks.
int ComputeGraph(Backend* backend, Graph* graph);
void ForgetBackend(Backend* backend);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_GRAPH_WALKER_H_
