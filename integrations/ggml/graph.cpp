#include "graph.h"

#include <algorithm>

#include "buffer.h"
#include "crew.h"
#include "placement.h"
#include "product.h"

namespace innertile::ggml {
namespace {

bool IsView(int op) { return std::ranges::count(TheHost().view_ops, op) > 0; }

// Null if the node is ggml's to compute.
const Packed* PackedFor(const Tensor& node) {
  if (!IsProduct(node)) return nullptr;
  Weight* weight = WeightOf(node.sources[0]);
  if (weight == nullptr || WeightOf(&node) != nullptr || !CanMultiply(node)) return nullptr;
  const std::optional<Matrices> matrices = MatricesOf(*node.sources[0]);
  return matrices ? weight->PackedAs(*matrices) : nullptr;
}

// Finds the products that can reuse the quantized activations of the one before. That is done
// while planning, since ggml computes fused nodes without showing them.
class ActivationTracker {
 public:
  void Forget() { product_ = activations_ = activations_root_ = nullptr; }

  void NoteWrite(const Tensor& node) {
    if (&RootOf(node) == activations_root_) Forget();
  }

  const Tensor* EarlierProductLike(const Tensor& node) {
    if (!CanShareActivations(node)) return nullptr;
    const Tensor* x = node.sources[1];
    // Nothing marks where a graph begins, and the caller may change an input between two.
    // Activations that are computed are safe: each graph that reads them first writes them.
    const Tensor* earlier = x == activations_ && !IsView(RootOf(*x).op) ? product_ : nullptr;
    product_ = &node;
    activations_ = x;
    activations_root_ = &RootOf(*x);
    return earlier;
  }

 private:
  // Only compared: their graph may be gone.
  const Tensor* product_ = nullptr;
  const Tensor* activations_ = nullptr;
  const Tensor* activations_root_ = nullptr;
};

thread_local ActivationTracker tracker;

class Hooks final : public BufferTypeHooks, NodeHooks {
 public:
  bool Supports(Device* /*device*/, const Tensor* node) override { return Accepts(*node); }
  NodeHooks* HooksFor(const Tensor* /*node*/) override { return this; }

 private:
  bool Plan(int /*threads*/, const Tensor* node, size_t& work_bytes) override {
    // A model of which nothing was taken gets no buffer, so this is the first sign that it loaded.
    ReportPlacement();
    if (IsView(node->op)) return false;
    tracker.NoteWrite(*node);
    if (Weight* written = WeightOf(node)) written->GiveToGgml();
    const bool serves = PackedFor(*node) != nullptr;
    for (size_t i = serves ? 1 : 0; i < node->sources.size(); ++i) {
      if (Weight* read = WeightOf(node->sources[i])) read->ShowToGgml();
    }
    if (!serves) return false;
    node->extra = const_cast<Tensor*>(tracker.EarlierProductLike(*node));
    work_bytes = kCrewBytes;
    return true;
  }

  bool Compute(ComputeParams* params, Tensor* node) override {
    const Packed* packed = PackedFor(*node);
    if (packed == nullptr) return false;
    if (params->thread == 0) {
      tracker.Forget();
      Multiply(*params, *node, *packed, static_cast<const Tensor*>(node->extra));
    } else {
      Help(*params);
    }
    return true;
  }
};

}  // namespace

BufferTypeHooks& TheHooks() {
  // Never destroyed: ggml calls it until the process ends.
  static auto* hooks = new Hooks;
  return *hooks;
}

}  // namespace innertile::ggml
