#include "plan/plan.h"

#include <optional>

namespace innertile {

void ForEachCandidate(const Problem& problem, const Target& target,
                      const std::function<void(const Candidate&)>& visit) {
  const auto price = [&](const Tiling& tiling) {
    const auto with_blocking = [&](const Blocking& blocking) {
      visit({tiling, blocking, Estimate(tiling, blocking, target)});
    };
    ForEachBlocking(tiling, target, LibraryBudget(tiling, target.caches), std::ref(with_blocking));
  };
  ForEachTiling(problem, target, std::ref(price));
}

Plan CompletePlan(const Candidate& candidate, int threads) {
  Plan plan = {candidate};
  SplitDepth(plan.tiling, plan.Cycles(), plan.blocking);
  plan.distribution = Distribute(plan.tiling, plan.blocking, plan.Cycles(), threads);
  plan.scratch = LayOutScratch(plan.tiling, plan.blocking, plan.distribution);
  return plan;
}

Plan MakePlan(const Problem& problem, const Target& target, int threads) {
  std::optional<Candidate> best;
  ForEachCandidate(problem, target, [&](const Candidate& candidate) {
    if (!best || candidate.Cycles() < best->Cycles()) best = candidate;
  });
  return CompletePlan(*best, threads);
}

}  // namespace innertile
