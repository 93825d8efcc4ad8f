#include "ggml/graph/multiplier.h"

namespace innertile::ggml {
namespace {

// Those of freed models are never found again, so at this many all are dropped.
constexpr size_t kMostPlans = 4096;

}  // namespace

innertile_status Multiplier::Multiply(const Product& product, const Packed* packed, int threads,
                                      bool shares_activations) {
  if (product.IsRouted() && SkipsSlots(product)) {
    const Product live = live_slots_.Gather(product);
    const innertile_status status = Multiply(live, packed, threads, false);
    if (status == INNERTILE_OK) live_slots_.Scatter(product);
    return status;
  }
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
                                              int threads) const {
  Signature signature = {.arrays = {product.x, product.d, product.w, product.ids},
                         .packed_serial = packed == nullptr ? 0 : packed->serial,
                         .name = product.name,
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

innertile_status Multiplier::MakePlan(const Product& product, const Packed* packed, int threads,
                                      KeptPlan& kept) {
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
  problem.threads = threads;
  problem.parallel_for = Leader::Lend;
  problem.parallel_for_context = &leader_;
  if (status == INNERTILE_OK && product.CanShareActivations()) status = LendCache(problem);
  innertile_plan* plan = nullptr;
  if (status == INNERTILE_OK) status = innertile_plan_create(&problem, &plan);
  kept.plan.reset(plan);
  kept.signature = SignatureOf(product, packed, threads);
  return status;
}

}  // namespace innertile::ggml
