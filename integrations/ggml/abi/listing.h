// Stands in for a place in the CPU backend's list of extra buffer types, where that list is hidden.
// Outside a graph the list answers three public questions: which types there are, whether the CPU
// takes a type, and whether it takes a node. The plug-in answers those for its own type.
#ifndef INNERTILE_INTEGRATIONS_GGML_ABI_LISTING_H_
#define INNERTILE_INTEGRATIONS_GGML_ABI_LISTING_H_

#include <span>

#include "ggml/abi/tensor.h"

namespace innertile::ggml {

bool HasSourceIn(const BufferType* type, const Tensor& node);

// Programs see `own` ahead of `others` from now on, and `supports` judges the nodes that have a
// source in it. If this throws, it has changed nothing.
void ListFirst(BufferType* own, std::span<BufferType* const> others,
               bool (*supports)(BufferType*, const Tensor& node));

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_ABI_LISTING_H_
