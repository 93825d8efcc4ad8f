#include "ggml/nodes/multiplier.h"

#include <utility>

#include "ggml/notice.h"
#include "ggml/weights/buffer.h"
#include "ggml/weights/copies.h"

namespace innertile::ggml {
namespace {

// Those of freed models are never found again, so at this many all are dropped.
constexpr size_t kMostPlans = 4096;

// The result is null if W is to be read in place.
std::shared_ptr<const Packed> PackedFormOf(const Product& product) {
  if (Weight* weight = WeightOf(*product.weight)) {
    LockLikeItsModel(*product.weight);
    return weight->PackedAs(product.matrices);
  }
  return CopyOf(*product.weight, product.matrices);
}

}  // namespace

innertile_status Multiplier::Multiply(const Product& product, const Threads& threads,
                                      bool shares_activations) {
  const bool shares = product.CanShareActivations() && std::exchange(has_filled_cache_, false) &&
                      shares_activations;
  const std::shared_ptr<const Packed> packed = PackedFormOf(product);
  const bool skips = product.IsRouted() && SkipsSlots(product);
  const innertile_status status =
      Run(skips ? live_slots_.Gather(product) : product, packed.get(), threads, shares);
  // ggml would not check the ids, and would write out of bounds.
  if (status == INNERTILE_INVALID_ARGUMENT && product.IsRouted()) {
    Abort(std::string("cannot multiply by ") + product.Name() + ": " + innertile_last_error());
  }
  if (status != INNERTILE_OK) return status;
  if (skips) live_slots_.Scatter(product);
  has_filled_cache_ |= product.CanShareActivations();
  return status;
}

innertile_status Multiplier::Run(const Product& product, const Packed* packed,
                                 const Threads& threads, bool shares_activations) {
  if (plans_.size() >= kMostPlans) plans_.clear();
  KeptPlan& kept = plans_[{product.w.data, product.matrices.k, product.matrices.n}];
  if (kept.plan == nullptr || kept.signature != SignatureOf(product, packed, threads)) {
    const innertile_status status = MakePlan(product, packed, threads, kept);
    if (status != INNERTILE_OK) return status;
  }
  if (product.CanShareActivations() && !shares_activations) {
    innertile_activation_cache_clear(cache_.data());
  }
  return innertile_plan_run(kept.plan.get(), product.x.data, nullptr, product.d.data);
}

Multiplier::Signature Multiplier::SignatureOf(const Product& product, const Packed* packed,
                                              const Threads& threads) const {
  Signature signature = {.arrays = {product.x, product.d, product.w, product.ids},
                         .packed_serial = packed == nullptr ? 0 : packed->serial,
                         .name = product.Name(),
                         .threads = threads,
                         .cache = cache_.data(),
                         .cache_bytes = cache_.size()};
  signature.arrays[0].data = signature.arrays[1].data = nullptr;
  return signature;
}

innertile_status Multiplier::LendCache(innertile_problem& problem) {
  size_t bytes = 0;
  const innertile_status status = innertile_activation_cache_size(&problem, &bytes);
  if (status != INNERTILE_OK) return status;
  if (bytes > cache_.size()) {
    cache_.assign(bytes, std::byte{0});
    innertile_activation_cache_clear(cache_.data());
  }
  problem.activation_cache = cache_.data();
  problem.activation_cache_size = cache_.size();
  return status;
}

innertile_status Multiplier::MakePlan(const Product& product, const Packed* packed,
                                      const Threads& threads, KeptPlan& kept) {
  kept = {};
  innertile_status status = INNERTILE_OK;
  if (packed == nullptr) {
    const innertile_packing packing = product.matrices.Packing();
    innertile_weights* weights = nullptr;
    status = innertile_weights_in_place(&packing, &weights);
    kept.in_place.reset(weights);
  }
  Problem described(product);
  innertile_problem& problem = described.problem;
  problem.weights = (packed == nullptr ? kept.in_place : packed->weights).get();
  threads.LendTo(problem);
  if (status == INNERTILE_OK && product.CanShareActivations()) status = LendCache(problem);
  innertile_plan* plan = nullptr;
  if (status == INNERTILE_OK) status = innertile_plan_create(&problem, &plan);
  kept.plan.reset(plan);
  kept.signature = SignatureOf(product, packed, threads);
  return status;
}

}  // namespace innertile::ggml
