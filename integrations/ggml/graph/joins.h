// Joins the steps of a graph so that less goes through memory. No join changes a bit of any result
// that someone can read, so it does not matter to a chat which of them a graph allows.
//
//   CONCAT -> SSM_CONV           the tokens are convolved where they lie, and not transposed twice
//   GET_ROWS -> recurrence -> CPY  the state is read from llama.cpp's cache and written there
//   chain -> chain               each row passes through both while it is in L1
//   MUL -> ADD -> ADD ...        the experts' results are weighted as they are added up
//   ARGSORT -> a narrow view     only the first few are picked out
//   product -> product           Q, K and V quantize their activations once
#ifndef INNERTILE_INTEGRATIONS_GGML_GRAPH_JOINS_H_
#define INNERTILE_INTEGRATIONS_GGML_GRAPH_JOINS_H_

#include <vector>

#include "ggml/graph/step.h"

namespace innertile::ggml {

// The nodes are those that compute something, in order.
std::vector<Step> JoinedSteps(std::span<const Tensor* const> nodes);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_GRAPH_JOINS_H_
