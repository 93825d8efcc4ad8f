// ggml shows the plug-in every node of a graph twice: on one thread as it plans the graph, and on
// all its threads as it computes.
#ifndef INNERTILE_INTEGRATIONS_GGML_GRAPH_GRAPH_H_
#define INNERTILE_INTEGRATIONS_GGML_GRAPH_GRAPH_H_

#include "ggml/abi/hooks.h"

namespace innertile::ggml {

void PlanNode(const Tensor& node);
bool ComputeNode(const Worker& worker, const Tensor& node);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_GRAPH_GRAPH_H_
