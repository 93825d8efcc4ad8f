// A product is a checked problem with the routines that compute it. A call adds the addresses.
#ifndef INNERTILE_RUNTIME_PRODUCT_H_
#define INNERTILE_RUNTIME_PRODUCT_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "runtime/routine.h"

namespace innertile {

inline constexpr int kMostBatchRank = 8;

// For A, B and C. They count bytes, except that B's count matrices if it is packed.
using Offsets = std::array<int64_t, 3>;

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
};

// Experts get different numbers of rows, so they have a routine for up to each of these.
inline constexpr std::array<int64_t, 4> kExpertRows = {1, 4, 16, 256};

struct Product {
  Problem problem;  // with experts, M counts the rows of them all
  const Target* target;
  Batch batch;
  Routing routing;
  int threads;
  bool is_brief;
  StoreArgs store;  // but for its addresses
  int routine_count;
  std::array<Routine, kExpertRows.size()> routines;

  [[nodiscard]] std::span<const Routine> Routines() const {
    return std::span(routines).first(routine_count);
  }
  [[nodiscard]] const Routine& RoutineFor(int64_t expert_rows) const;
  [[nodiscard]] int64_t ThreadScratchBytes() const;
};

// Fills in the routines, the threads and the store from the fields before them.
void PlanProduct(Product& product, const KernelTable& kernels, int most_threads, double alpha,
                 double beta);

// The same with a given plan, for a product without experts.
void UsePlan(Product& product, const Plan& plan, const KernelTable& kernels, double alpha,
             double beta);

std::string DescribeProduct(const Product& product, int threads);

struct Addresses {
  const std::byte* a;
  const std::byte* b;
  std::byte* c;
  const std::byte* weight_scale;
  const std::byte* scale;
  const std::byte* bias;
  const int32_t* ids;
};

// The product's store, aimed at one call's C.
inline StoreArgs StoreFor(const Product& product, const Addresses& addresses) {
  StoreArgs store = product.store;
  store.out = addresses.c;
  store.weight_scale = addresses.weight_scale;
  store.scale = addresses.scale;
  store.bias = addresses.bias;
  return store;
}

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_PRODUCT_H_
