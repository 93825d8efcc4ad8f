#include "ggml/graph/shared_activations.h"

#include <mutex>
#include <unordered_map>
#include <utility>

#include "ggml/abi/operations.h"

namespace innertile::ggml {
namespace {

// Nodes here are only compared: their graph may be gone.
struct Planned {
  const Tensor* product;
  const Tensor* activations;
  const Tensor* activations_root;
};

thread_local Planned last_planned;
thread_local const Tensor* last_computed;

// For each product that shares, the one before. A graph may run on another thread than planned it.
struct Links {
  // Those of freed graphs are never found again, so at this many all are dropped.
  static constexpr size_t kMost = 1 << 14;

  std::mutex mutex;
  std::unordered_map<const Tensor*, const Tensor*> earlier;
};

// Never destroyed: graphs may run during exit.
Links& links = *new Links;

}  // namespace

void PlanSharing(const Tensor& node, bool can_share) {
  last_computed = nullptr;
  if (&node.root() == last_planned.activations_root) last_planned = {};
  if (!can_share) return;
  const Tensor* x = node.sources()[1];
  // Nothing marks where a graph begins, and the caller may change an input between two.
  // Activations that are computed are safe: each graph that reads them first writes them.
  const bool shares = x == last_planned.activations && !TheOperations().IsView(x->root());
  const std::scoped_lock lock(links.mutex);
  if (links.earlier.size() >= Links::kMost) links.earlier.clear();
  links.earlier[&node] = shares ? last_planned.product : nullptr;
  last_planned = {&node, x, &x->root()};
}

bool BeginSharing(const Tensor& product) {
  last_planned = {};
  const Tensor* last = std::exchange(last_computed, &product);
  const std::scoped_lock lock(links.mutex);
  const auto found = links.earlier.find(&product);
  return last != nullptr && found != links.earlier.end() && found->second == last;
}

void CancelSharing() { last_computed = nullptr; }

}  // namespace innertile::ggml
