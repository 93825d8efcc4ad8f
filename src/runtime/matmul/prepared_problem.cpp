#include "runtime/matmul/prepared_problem.h"

#include <algorithm>

#include "plan/describe.h"
#include "runtime/threads/team.h"

namespace innertile {
namespace {

int64_t ExpertsInUse(const PreparedProblem& prepared) {
  return std::min(prepared.problem.m, prepared.routing.experts);
}

const LinkedPlan& TypicalExpertPlan(const PreparedProblem& prepared) {
  return prepared.PlanFor(CeilDiv(prepared.problem.m, ExpertsInUse(prepared)));
}

}  // namespace

Offsets Batch::OffsetsOf(int64_t index) const {
  Offsets offsets = {};
  for (int dimension = rank - 1; dimension >= 0; --dimension) {
    offsets.Add(strides[dimension], index % shape[dimension]);
    index /= shape[dimension];
  }
  return offsets;
}

const LinkedPlan& PreparedProblem::PlanFor(int64_t expert_rows) const {
  int index = 0;
  while (index + 1 < plan_count && kExpertRows[index] < expert_rows) ++index;
  return plans[index];
}

int64_t PreparedProblem::ThreadScratchBytes() const {
  int64_t bytes = 0;
  for (const LinkedPlan& plan : std::span(plans).first(plan_count)) {
    bytes = std::max(bytes, plan.scratch.thread_bytes);
  }
  return bytes;
}

void Prepare(PreparedProblem& prepared, const KernelTable& kernels, int most_threads,
             const Factors& factors) {
  const Problem& problem = prepared.problem;
  if (!problem.routed) {
    UsePlan(prepared, MakePlan(problem, *prepared.target, most_threads), kernels, factors);
    return;
  }
  prepared.plan_count = 0;
  prepared.is_brief = false;
  for (const int64_t rows : kExpertRows) {
    Problem one_expert = problem;
    one_expert.m = rows;
    Link(MakePlan(one_expert, *prepared.target, 1), kernels, factors,
         prepared.plans[prepared.plan_count++]);
    // One token's experts may all be the same one.
    if (rows >= problem.m) break;
  }
  prepared.threads = UsefulThreads(
      TypicalExpertPlan(prepared).Cycles() * Real(ExpertsInUse(prepared)), most_threads);
}

void UsePlan(PreparedProblem& prepared, const Plan& plan, const KernelTable& kernels,
             const Factors& factors) {
  Link(plan, kernels, factors, prepared.plans[0]);
  prepared.plan_count = 1;
  prepared.threads = plan.distribution.threads;
  prepared.is_brief = plan.Cycles() < kWakingCycles;
}

std::string DescribeInLine(const PreparedProblem& prepared, int threads) {
  const bool routed = prepared.problem.routed;
  Plan shown = static_cast<const Plan&>(routed ? TypicalExpertPlan(prepared) : prepared.plans[0]);
  shown.distribution.threads = threads;
  if (!routed) return DescribeInLine(shown, *prepared.target);
  shown.tiling.rows = prepared.problem.m;
  return DescribeInLine(shown, *prepared.target) +
         " experts=" + std::to_string(prepared.routing.experts);
}

}  // namespace innertile
