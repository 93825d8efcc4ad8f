// Finds the products that can reuse the quantized activations of the one before, as K and V can
// Q's. That is done while a graph is planned, since ggml computes fused nodes without showing them.
#ifndef INNERTILE_INTEGRATIONS_GGML_GRAPH_SHARED_ACTIVATIONS_H_
#define INNERTILE_INTEGRATIONS_GGML_GRAPH_SHARED_ACTIVATIONS_H_

#include "ggml/abi/tensor.h"

namespace innertile::ggml {

// Call it for each node that computes something, in the graph's order.
void PlanSharing(const Tensor& node, bool can_share);

// Call it on the leading thread as such a product is computed. True if the last one on this thread
// had the same activations.
bool BeginSharing(const Tensor& product);

// Call it if that product has failed.
void CancelSharing();

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_GRAPH_SHARED_ACTIVATIONS_H_
