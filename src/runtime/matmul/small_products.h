// Products whose plan has a shortcut. Finding a matrix's place can take longer than multiplying
// it, so a batch of them is walked by additions.
#ifndef INNERTILE_RUNTIME_MATMUL_SMALL_PRODUCTS_H_
#define INNERTILE_RUNTIME_MATMUL_SMALL_PRODUCTS_H_

#include <algorithm>

#include "runtime/matmul/prepared_problem.h"

namespace innertile {

[[gnu::always_inline]] inline void SweepMatrix(const PreparedProblem& prepared,
                                               const Addresses& addresses, const Offsets& offsets,
                                               std::byte* scratch) {
  const LinkedPlan& plan = prepared.plans[0];
  MultiplyArgs args;
  args.lhs = plan.tiling.swapped ? addresses.b + offsets.b : addresses.a + offsets.a;
  args.rhs = plan.tiling.swapped ? addresses.a + offsets.a : addresses.b + offsets.b;
  AimAtC(prepared, addresses, offsets, args.store);
  plan.shortcut->multiply(plan, args, scratch);
}

[[gnu::noinline]] inline void SweepBatch(const PreparedProblem& prepared,
                                         const Addresses& addresses, Range matrices,
                                         std::byte* scratch) {
  const Batch& batch = prepared.batch;
  const int64_t innermost = batch.shape[batch.rank - 1];
  const Offsets& stride = batch.strides[batch.rank - 1];
  for (int64_t matrix = matrices.begin; matrix < matrices.end;) {
    const int64_t end = std::min(matrices.end, RoundUp(matrix + 1, innermost));
    for (Offsets at = batch.OffsetsOf(matrix); matrix < end; ++matrix) {
      SweepMatrix(prepared, addresses, at, scratch);
      at.Add(stride);
    }
  }
}

// A single product is spared the registers that the loops over a batch must save.
[[gnu::always_inline]] inline void SweepMatrices(const PreparedProblem& prepared,
                                                 const Addresses& addresses, Range matrices,
                                                 std::byte* scratch) {
  if (prepared.batch.rank == 0) return SweepMatrix(prepared, addresses, {}, scratch);
  SweepBatch(prepared, addresses, matrices, scratch);
}

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_MATMUL_SMALL_PRODUCTS_H_
