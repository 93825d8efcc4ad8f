// Packed copies of weights that llama.cpp has mapped from a file. The file stays mapped, so a copy
// is never needed: it is made at the first graph, when the KV cache exists, from memory that is
// spare then, and it is given up when the host needs that memory.
#ifndef INNERTILE_INTEGRATIONS_GGML_WEIGHTS_COPIES_H_
#define INNERTILE_INTEGRATIONS_GGML_WEIGHTS_COPIES_H_

#include <cstdint>
#include <memory>

#include "ggml/weights/weight.h"

namespace innertile::ggml {

// llama.cpp hands its mapping to a device only for that device's own buffer type. So this gives the
// plug-in's type a device, which is the CPU's in all else. Call it after LearnBuffers().
void TakeMappedWeights();

// Call it before a graph, for each product. It copies what it can of the weights that lie with this
// one.
void MakeCopies(const Tensor& weight);

// The result is null if the matrices are to be read in place.
std::shared_ptr<const Packed> CopyOf(const Tensor& weight, const Matrices& matrices);

// Drops all copies if the host is about to take much of the spare memory. The next graph makes
// those that still fit.
void MakeRoomFor(int64_t bytes);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_WEIGHTS_COPIES_H_
