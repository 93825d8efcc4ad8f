// ggml's other devices, which share a model's products with the CPU.
#ifndef INNERTILE_INTEGRATIONS_GGML_GRAPH_DEVICES_H_
#define INNERTILE_INTEGRATIONS_GGML_GRAPH_DEVICES_H_

#include "ggml/abi/tensor.h"

namespace innertile::ggml {

// The name of a device that would fetch this node's weight from host memory to compute it, as a
// GPU does for a large batch. Null if there is none.
const char* DeviceThatOffloads(const Tensor& node);

// ggml's BLAS device gets the large products on host memory before the CPU sees them, and first
// expands quantized weights to f32. From now on it declines those that the CPU does better.
void TakeProductsFromBlas();

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_GRAPH_DEVICES_H_
