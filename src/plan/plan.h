// A plan says how one problem is computed. It is built in four steps, each complete once it exists:
//
//   tiling -> blocking -> distribution -> scratch
//
// The first two make a candidate. They fix the order of summation, and the cost model chooses among
// candidates before the thread count is looked at.
#ifndef INNERTILE_PLAN_PLAN_H_
#define INNERTILE_PLAN_PLAN_H_

#include <functional>

#include "plan/cost.h"
#include "plan/scratch.h"

namespace innertile {

struct Candidate {
  Tiling tiling;
  Blocking blocking;
  Cost cost;  // of one batch

  // The estimate for the whole batch, on one thread.
  [[nodiscard]] double Cycles() const { return cost.Total() * Real(tiling.batches); }
};

struct Plan : Candidate {
  Distribution distribution;
  ScratchLayout scratch;
};

// Visits every candidate that MakePlan weighs.
void ForEachCandidate(const Problem& problem, const Target& target,
                      const std::function<void(const Candidate&)>& visit);

Plan CompletePlan(const Candidate& candidate, int threads);

// Completes the cheapest candidate, and among equals the first.
Plan MakePlan(const Problem& problem, const Target& target, int threads);

}  // namespace innertile

#endif  // INNERTILE_PLAN_PLAN_H_
