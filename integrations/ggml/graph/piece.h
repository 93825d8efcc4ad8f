// A graph of the plug-in's own, in which it hands some nodes back to ggml.
#ifndef INNERTILE_INTEGRATIONS_GGML_GRAPH_PIECE_H_
#define INNERTILE_INTEGRATIONS_GGML_GRAPH_PIECE_H_

#include <span>

#include "ggml/abi/host.h"

namespace innertile::ggml {

class Piece {
 public:
  Piece() = default;
  Piece(const Piece&) = delete;
  Piece& operator=(const Piece&) = delete;
  ~Piece();

  // Gives ggml's status.
  int Compute(Backend* backend, std::span<const Tensor* const> nodes);

 private:
  Context* context_ = nullptr;
  Graph* graph_ = nullptr;
  size_t capacity_ = 0;
};

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_GRAPH_PIECE_H_
