// A prepared problem is a checked one with the linked plans that compute it. A call adds only the
// addresses.
#ifndef INNERTILE_RUNTIME_MATMUL_PREPARED_PROBLEM_H_
#define INNERTILE_RUNTIME_MATMUL_PREPARED_PROBLEM_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>

#include "runtime/matmul/linked_plan.h"

namespace innertile {

inline constexpr int kMostBatchRank = 8;

// The bytes from one matrix of a batch to another.
struct Offsets {
  int64_t a;
  int64_t b;
  int64_t c;
  int64_t weight_scale;
  ForMatrixSteps<int64_t> matrices;

  void Add(const Offsets& stride, int64_t times = 1) {
    a += times * stride.a;
    b += times * stride.b;
    c += times * stride.c;
    weight_scale += times * stride.weight_scale;
    for (size_t i = 0; i < matrices.size(); ++i) matrices[i] += times * stride.matrices[i];
  }
};

struct Batch {
  int rank = 0;
  std::array<int64_t, kMostBatchRank> shape;
  std::array<Offsets, kMostBatchRank> strides;

  [[nodiscard]] Offsets OffsetsOf(int64_t index) const;
};

// The bytes from one token's row to the next's, and from one of its slots to the next.
struct SlotStrides {
  int64_t token;
  int64_t slot;
};

// This is innertile_routing, with all strides but the ids' in bytes.
struct Routing {
  int64_t tokens;
  int64_t used;
  int64_t experts;
  int64_t id_token_stride;
  int64_t id_slot_stride;
  int64_t a_slots;
  SlotStrides a;
  SlotStrides c;
  ForMatrixSteps<SlotStrides> matrices;
  int64_t epilogue_stride;
  Offsets expert_stride;
};

// Experts get different numbers of rows, so they have a plan for up to each of these. Some
// formats gain by counting rows only as far as the third.
inline constexpr std::array<int64_t, 5> kExpertRows = {1, 4, 24, kMostCountedRows, 256};

struct PreparedProblem {
  Problem problem;  // with experts, M counts the rows of them all
  const Target* target;
  Batch batch;
  Routing routing;
  int threads;
  bool is_brief;
  int plan_count = 0;
  std::array<LinkedPlan, kExpertRows.size()> plans;

  [[nodiscard]] const LinkedPlan& PlanFor(int64_t expert_rows) const;
  [[nodiscard]] int64_t ThreadScratchBytes() const;
};

// Fills in the plans and the threads from the fields before them.
void Prepare(PreparedProblem& prepared, const KernelTable& kernels, int most_threads,
             const Factors& factors);

// Fills in the plans and the threads from a given plan, for a problem without experts.
void UsePlan(PreparedProblem& prepared, const Plan& plan, const KernelTable& kernels,
             const Factors& factors);

std::string DescribeInLine(const PreparedProblem& prepared, int threads);

struct Addresses {
  const std::byte* a;
  const std::byte* b;
  std::byte* c;
  const std::byte* weight_scale;
  const std::byte* scale;
  const std::byte* bias;
  const int32_t* ids;
  ForMatrixSteps<const std::byte*> matrices;
};

// Sets `store` to the problem's, aimed at one matrix of one call's C.
[[gnu::always_inline]] inline void AimAtC(const PreparedProblem& prepared,
                                          const Addresses& addresses, const Offsets& offsets,
                                          StoreArgs& store) {
  const StoreArgs& unaimed = prepared.plans[0].outlet.store();
  // The compiler makes a few moves of up to 128 bytes. More would slow a tiny product.
  std::memcpy(&store, &unaimed, offsetof(StoreArgs, first_row));
  store.first_row = unaimed.first_row;
  store.out = addresses.c + offsets.c;
  store.weight_scale = addresses.weight_scale + offsets.weight_scale;
  store.scale = addresses.scale;
  store.bias = addresses.bias;
  if ((store.flags & kHasMatrices) == 0) [[likely]]
    return;
  for (size_t step = 0; step < kMatrixSteps.size(); ++step) {
    store.matrices[step] = unaimed.matrices[step];
    store.matrices[step].data = addresses.matrices[step] + offsets.matrices[step];
  }
}

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_MATMUL_PREPARED_PROBLEM_H_
