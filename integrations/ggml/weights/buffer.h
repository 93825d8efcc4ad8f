// The buffer type in which llama.cpp places the weights that Innertile packs. Those that it reads
// into memory are packed as they come, and take the place of ggml's. For mapped ones see copies.h.
#ifndef INNERTILE_INTEGRATIONS_GGML_WEIGHTS_BUFFER_H_
#define INNERTILE_INTEGRATIONS_GGML_WEIGHTS_BUFFER_H_

#include "ggml/weights/weight.h"

namespace innertile::ggml {

// It has only a name, until it is attached and LearnBuffers() has run.
BufferType* OwnBufferType();

// Finds where a buffer and its type keep their functions. Throws what it cannot find.
void LearnBuffers();

// The weight that the tensor is, or is a view of. Null for a tensor of any other buffer.
Weight* WeightOf(const Tensor& tensor);

// Call it before a weight's first product. It locks the packed weights if their model is locked.
void LockLikeItsModel(const Tensor& weight);

// Has one of the CPU's buffers tell of each tensor that is placed in it, and of its own end. False
// if it has functions of its own for those.
bool Watch(Buffer* buffer, int (*on_tensor)(Buffer*, Tensor*), void (*on_end)(Buffer*));

// The slot of the function by which a buffer type allocates.
void*& AllocatorOf(BufferType* type);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_WEIGHTS_BUFFER_H_
