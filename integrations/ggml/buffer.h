// The buffer type in which llama.cpp places the weights that Innertile takes.
#ifndef INNERTILE_INTEGRATIONS_GGML_BUFFER_H_
#define INNERTILE_INTEGRATIONS_GGML_BUFFER_H_

#include "abi.h"
#include "weight.h"

namespace innertile::ggml {

// Call it once.
BufferType* MakeBufferType(BufferTypeHooks& hooks);

// The weight that the tensor is, or is a view of. Null for a tensor of any other buffer.
Weight* WeightOf(const Tensor* tensor);

// In all the buffers of this process.
size_t BytesInBuffers();

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_BUFFER_H_
