// Who reads and who overwrites what a graph's nodes write. A graph may be part of a larger one, and
// the program may read any node afterwards. So the only proof that a result has no other reader is
// that the graph itself gives its memory to a later node, as ggml's allocator soon does.
#ifndef INNERTILE_INTEGRATIONS_GGML_GRAPH_DATAFLOW_H_
#define INNERTILE_INTEGRATIONS_GGML_GRAPH_DATAFLOW_H_

#include <span>
#include <unordered_map>
#include <vector>

#include "ggml/abi/tensor.h"

namespace innertile::ggml {

class Dataflow {
 public:
  // The nodes are those that compute something, in order. Others go by their index here.
  explicit Dataflow(std::span<const Tensor* const> nodes);

  [[nodiscard]] const Tensor& node(int index) const { return *nodes_[index]; }
  // Gives the node that owns the tensor's bytes, or -1.
  [[nodiscard]] int ProducerOf(const Tensor& tensor) const;

  // Gives the nodes that have any part of this one as a source, each once.
  [[nodiscard]] std::span<const int> ReadersOf(int index) const { return readers_[index]; }
  // Whether those are all that can ever see its result.
  [[nodiscard]] bool IsPrivate(int index) const;
  // Whether a node after `first` and before `last` writes there.
  [[nodiscard]] bool IsWrittenBetween(const Reach& reach, int first, int last) const;

 private:
  std::span<const Tensor* const> nodes_;
  std::vector<Reach> written_;
  std::vector<std::vector<int>> readers_;
  std::unordered_map<const Tensor*, int> owners_;
};

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_GRAPH_DATAFLOW_H_
