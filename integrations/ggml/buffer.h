// The buffer type in which llama.cpp places the weights that Innertile packs.
#ifndef INNERTILE_INTEGRATIONS_GGML_BUFFER_H_
#define INNERTILE_INTEGRATIONS_GGML_BUFFER_H_

#include "weight.h"

namespace innertile::ggml {

// It has only a name, until it is attached and LearnBuffers() has run.
BufferType* OwnBufferType();

// Finds where a buffer and its type keep their functions. Throws what it cannot find.
void LearnBuffers();

// The weight that the tensor is, or is a view of. Null for a tensor of any other buffer.
Weight* WeightOf(const Tensor& tensor);

// Call it before a weight's first product. llama.cpp locks only the memory that it can address, so
// if it has locked any since it began to load this weight's model, this locks the copies too.
void LockLikeItsModel(const Tensor& weight);

// In all the buffers of this process.
size_t BytesInBuffers();

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_BUFFER_H_
