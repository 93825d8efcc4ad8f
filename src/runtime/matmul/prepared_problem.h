// A prepared problem is a checked one with the linked plans that compute it. A call adds only the
// addresses.
#ifndef INNERTILE_RUNTIME_PREPARED_PROBLEM_H_
#define INNERTILE_RUNTIME_PREPARED_PROBLEM_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "runtime/matmul/composed_product.h"
#include "runtime/matmul/linked_plan.h"

namespace innertile {

inline constexpr int kMostBatchRank = 8;

// In bytes, from one matrix of a batch to another.
struct Offsets {
  int64_t a;
  int64_t b;
  int64_t c;
  int64_t weight_scale;
};

struct Batch {
  int rank = 0;
  std::array<int64_t, kMostBatchRank> shape;
  std::array<Offsets, kMostBatchRank> strides;

  [[nodiscard]] Offsets OffsetsOf(int64_t index) const;
};

// As innertile_routing, with strides in bytes except for the ids'.
struct Routing {
  int64_t tokens;
  int64_t used;
  int64_t experts;
  int64_t id_token_stride;
  int64_t id_slot_stride;
  int64_t a_slots;
  int64_t a_token_stride;
  int64_t a_slot_stride;
  int64_t c_token_stride;
  int64_t c_slot_stride;
  int64_t epilogue_stride;
  Offsets expert_stride;
};

// Experts get different numbers of rows, so they have a plan for up to each of these.
inline constexpr std::array<int64_t, 4> kExpertRows = {1, 4, 16, 256};

struct PreparedProblem {
  Problem problem;  // with experts, M counts the rows of them all
  const Target* target;
  Batch batch;
  Routing routing;
  int threads;
  bool is_brief;
  StoreArgs store;                          // but for its addresses
  std::optional<ComposedProduct> composed;  // stands in for the store and the plans
  int plan_count = 0;
  std::array<LinkedPlan, kExpertRows.size()> plans;

  [[nodiscard]] const LinkedPlan& PlanFor(int64_t expert_rows) const;
  [[nodiscard]] int64_t ThreadScratchBytes() const;
};

// Fills in the plans, the threads and the store from the fields before them.
void Prepare(PreparedProblem& prepared, const KernelTable& kernels, int most_threads, double alpha,
             double beta);

// The same for a composed product.
void PrepareComposed(PreparedProblem& prepared, const KernelTable& kernels, int most_threads,
                     Complex alpha, Complex beta);

// The same with a given plan, for a problem without experts.
void UsePlan(PreparedProblem& prepared, const Plan& plan, const KernelTable& kernels, double alpha,
             double beta);

std::string DescribeInLine(const PreparedProblem& prepared, int threads);

struct Addresses {
  const std::byte* a;
  const std::byte* b;
  std::byte* c;
  const std::byte* weight_scale;
  const std::byte* scale;
  const std::byte* bias;
  const int32_t* ids;
};

// The problem's store, aimed at one matrix of one call's C.
inline StoreArgs StoreFor(const PreparedProblem& prepared, const Addresses& addresses,
                          const Offsets& offsets = {}) {
  StoreArgs store;
  // A call of memcpy would take a tenth of a tiny product's time.
  __builtin_memcpy_inline(&store, &prepared.store, sizeof store);
  store.out = addresses.c + offsets.c;
  store.weight_scale = addresses.weight_scale + offsets.weight_scale;
  store.scale = addresses.scale;
  store.bias = addresses.bias;
  return store;
}

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_PREPARED_PROBLEM_H_
