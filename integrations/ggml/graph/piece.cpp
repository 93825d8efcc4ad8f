#include "ggml/graph/piece.h"

#include <bit>

#include "ggml/abi/backend.h"

namespace innertile::ggml {

Piece::~Piece() {
  if (context_ != nullptr) TheHost().free(context_);
}

int Piece::Compute(Backend* backend, std::span<const Tensor* const> nodes) {
  const Host& host = TheHost();
  if (nodes.size() > capacity_) {
    if (context_ != nullptr) host.free(context_);
    capacity_ = std::bit_ceil(nodes.size());
    context_ = host.init({.bytes = host.graph_overhead_custom(capacity_, false)});
    graph_ = host.new_graph_custom(context_, capacity_, false);
  }
  host.graph_clear(graph_);
  for (const Tensor* node : nodes) host.graph_add_node(graph_, const_cast<Tensor*>(node));
  return ComputeByGgml(backend, graph_);
}

}  // namespace innertile::ggml
