// The way in for a graph that does not come whole, and for the nodes that the walker leaves to
// ggml. ggml shows the plug-in every node twice: on one thread as it plans the graph, and on all
// its threads as it computes. Only products, attention and recurrent layers are served this way.
#ifndef INNERTILE_INTEGRATIONS_GGML_GRAPH_NODE_HOOK_H_
#define INNERTILE_INTEGRATIONS_GGML_GRAPH_NODE_HOOK_H_

#include "ggml/abi/hooks.h"

namespace innertile::ggml {

void PlanNode(const Tensor& node);
bool ComputeNode(const Worker& worker, const Tensor& node);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_GRAPH_NODE_HOOK_H_
