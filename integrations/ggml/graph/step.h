// A step of a graph's plan: the work for one node, or for several that are joined.
#ifndef INNERTILE_INTEGRATIONS_GGML_GRAPH_STEP_H_
#define INNERTILE_INTEGRATIONS_GGML_GRAPH_STEP_H_

#include <vector>

#include "ggml/nodes/work.h"

namespace innertile::ggml {

struct Step {
  Work work;
  std::vector<const Tensor*> nodes;  // in the graph's order; none once another step has joined them
  Cost cost = {};
  bool shares_activations = false;
  // If the work fails, ggml can compute the nodes, unless a join has laid one of them out anew.
  bool can_fall_back = true;

  [[nodiscard]] bool IsLeft() const { return std::holds_alternative<LeftToGgml>(work); }
};

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_GRAPH_STEP_H_
