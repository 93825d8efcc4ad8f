// The cost model: cycles on one core, from counts of arithmetic, loads, latency and bytes moved.
#ifndef INNERTILE_PLAN_COST_H_
#define INNERTILE_PLAN_COST_H_

#include "plan/plan.h"

namespace innertile {

struct Cost {
  double multiply;
  double store;
  double pack_lhs;
  double pack_rhs;
  double memory;  // waiting that the arithmetic does not hide

  [[nodiscard]] double Total() const { return multiply + store + pack_lhs + pack_rhs + memory; }
};

// Of one batch.
Cost Estimate(const Plan& plan, const Problem& problem, const Target& target);

// The cache that one tile's block of an lhs by columns takes. A stride with a large power of two in
// it leaves most sets unused.
int64_t LhsColumnsFootprint(const Plan& plan);

// Of reading, and if need be packing, one more time.
double LhsPassCycles(const Plan& plan, int64_t rows);
double RhsPassCycles(const Plan& plan, int64_t columns);

// Of all the packing that threads do for themselves, in one batch.
double PrivatePackingCycles(const Plan& plan);
// Of packing the plain operands that are shared, from memory to memory.
double SharedPackingCycles(const Plan& plan);

}  // namespace innertile

#endif  // INNERTILE_PLAN_COST_H_
