#include "ggml/graph/dataflow.h"

#include <algorithm>

namespace innertile::ggml {
namespace {

// Memory is reused within a few layers or not at all, and a search without end would be quadratic.
constexpr int kFarthestReuse = 512;

}  // namespace

Dataflow::Dataflow(std::span<const Tensor* const> nodes) : nodes_(nodes), readers_(nodes.size()) {
  for (int index = 0; const Tensor* node : nodes) {
    written_.push_back({node->data(), node->data() + TheHost().nbytes(node)});
    for (const Tensor* source : node->sources()) {
      const int producer = source == nullptr ? -1 : ProducerOf(*source);
      if (producer < 0) continue;
      std::vector<int>& readers = readers_[producer];
      if (readers.empty() || readers.back() != index) readers.push_back(index);
    }
    if (&node->root() == node) owners_.emplace(node, index);
    ++index;
  }
}

int Dataflow::ProducerOf(const Tensor& tensor) const {
  const auto found = owners_.find(&tensor.root());
  return found == owners_.end() ? -1 : found->second;
}

bool Dataflow::IsPrivate(int index) const {
  const Tensor* node = nodes_[index];
  if (&node->root() != node || readers_[index].empty()) return false;
  const int last_reader = readers_[index].back();
  const int end = std::min(last_reader + kFarthestReuse, static_cast<int>(nodes_.size()));
  for (int later = last_reader; later < end; ++later) {
    // A node that is a view writes to memory that some other tensor has had all along.
    if (written_[later].Overlaps(written_[index]) && &nodes_[later]->root() == nodes_[later])
      return true;
  }
  return false;
}

bool Dataflow::IsWrittenBetween(const Reach& reach, int first, int last) const {
  return std::any_of(written_.begin() + first + 1, written_.begin() + last,
                     [&](const Reach& written) { return written.Overlaps(reach); });
}

}  // namespace innertile::ggml
