// ggml's SSM_CONV as Innertile's causal convolution. With the innermost dimension first:
//
//   X[taps - 1 + T, C, B]  W[taps, C]  D[C, T, B]
//
// X is the past and then the tokens.
#ifndef INNERTILE_INTEGRATIONS_GGML_NODES_CONVOLUTION_H_
#define INNERTILE_INTEGRATIONS_GGML_NODES_CONVOLUTION_H_

#include <optional>

#include "ggml/abi/tensor.h"
#include "ggml/nodes/threads.h"

namespace innertile::ggml {

// The arrays have ggml's order of dimensions.
struct Convolution {
  Array past;    // [taps - 1, C, B]
  Array tokens;  // [T, C, B]
  Array w;
  Array out;
  Array kept;  // where the next call's past goes, if anywhere
  const char* name;
};

// The result is empty unless the node is a convolution that Innertile serves.
std::optional<Convolution> ConvolutionOf(const Tensor& node);

innertile_status Run(const Convolution& convolution, const Threads& threads);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_NODES_CONVOLUTION_H_
