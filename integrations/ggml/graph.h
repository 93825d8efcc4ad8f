// ggml shows the plug-in every node of a graph twice: on one thread as it plans the graph, and on
// all its threads as it computes.
#ifndef INNERTILE_INTEGRATIONS_GGML_GRAPH_H_
#define INNERTILE_INTEGRATIONS_GGML_GRAPH_H_

#include "abi.h"

namespace innertile::ggml {

BufferTypeHooks& TheHooks();

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_GRAPH_H_
