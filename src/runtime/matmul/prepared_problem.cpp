#include "runtime/matmul/prepared_problem.h"

#include <algorithm>

#include "plan/describe.h"
#include "runtime/matmul/factor.h"
#include "runtime/threads/team.h"

namespace innertile {
namespace {

// Any L2 holds a result of this size. Prefetching it takes up to a third of a shallow tile's time.
constexpr double kNearBytes = 256 * kKiB;

StoreArgs MakeStore(const Problem& problem, const LinkedPlan& plan, double alpha, double beta) {
  const View& out = plan.tiling.out;
  const bool needs_finish = NeedsFinish(problem, plan.tiling);
  const int64_t row_bytes = std::abs(out.row_stride) * Bytes(out.type);
  const bool is_near = row_bytes <= 2 * kCacheLine ||
                       Real(plan.tiling.rows * plan.tiling.batches) * Real(row_bytes) <= kNearBytes;
  return {.row_stride = problem.routed ? 0 : out.row_stride * Bytes(out.type),
          .column_stride = out.column_stride * Bytes(out.type),
          .flags = (problem.has_alpha ? kTimesAlpha : 0) | (problem.has_beta ? kPlusBetaC : 0) |
                   (beta == 1 ? kBetaIsOne : 0) | (needs_finish ? kNeedsFinish : 0) |
                   (plan.tiling.swapped ? kVectorsPerRow : 0) | (is_near ? kOutIsNear : 0),
          .alpha = FactorOf(alpha, EpilogueType(out.type)),
          .beta = FactorOf(beta, EpilogueType(out.type)),
          .finish = plan.finish,
          .activation = static_cast<int64_t>(problem.activation)};
}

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
    const int64_t position = index % shape[dimension];
    index /= shape[dimension];
    for (const auto field : {&Offsets::a, &Offsets::b, &Offsets::c, &Offsets::weight_scale}) {
      offsets.*field += position * strides[dimension].*field;
    }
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

void Prepare(PreparedProblem& prepared, const KernelTable& kernels, int most_threads, double alpha,
             double beta) {
  const Problem& problem = prepared.problem;
  prepared.composed.reset();
  if (!problem.routed) {
    UsePlan(prepared, MakePlan(problem, *prepared.target, most_threads), kernels, alpha, beta);
    return;
  }
  prepared.plan_count = 0;
  prepared.is_brief = false;
  for (const int64_t rows : kExpertRows) {
    Problem one_expert = problem;
    one_expert.m = rows;
    Link(MakePlan(one_expert, *prepared.target, 1), kernels, prepared.plans[prepared.plan_count++]);
    // One token's experts may all be the same one.
    if (rows >= problem.m) break;
  }
  prepared.threads = UsefulThreads(
      TypicalExpertPlan(prepared).Cycles() * Real(ExpertsInUse(prepared)), most_threads);
  prepared.store = MakeStore(problem, prepared.plans[0], alpha, beta);
}

void PrepareComposed(PreparedProblem& prepared, const KernelTable& kernels, int most_threads,
                     Complex alpha, Complex beta) {
  const ComposedPlan plan = MakeComposedPlan(prepared.problem, *prepared.target, most_threads);
  prepared.composed.emplace(plan, kernels, alpha, beta);
  prepared.plan_count = 0;
  prepared.threads = plan.threads;
  prepared.is_brief = plan.cycles < kWakingCycles;
}

void UsePlan(PreparedProblem& prepared, const Plan& plan, const KernelTable& kernels, double alpha,
             double beta) {
  Link(plan, kernels, prepared.plans[0]);
  prepared.plan_count = 1;
  prepared.threads = plan.distribution.threads;
  prepared.is_brief = plan.Cycles() < kWakingCycles;
  prepared.store = MakeStore(prepared.problem, prepared.plans[0], alpha, beta);
}

std::string DescribeInLine(const PreparedProblem& prepared, int threads) {
  if (prepared.composed) return DescribeInLine(*prepared.composed, *prepared.target, threads);
  const bool routed = prepared.problem.routed;
  Plan shown = static_cast<const Plan&>(routed ? TypicalExpertPlan(prepared) : prepared.plans[0]);
  shown.distribution.threads = threads;
  if (!routed) return DescribeInLine(shown, *prepared.target);
  shown.tiling.rows = prepared.problem.m;
  return DescribeInLine(shown, *prepared.target) +
         " experts=" + std::to_string(prepared.routing.experts);
}

}  // namespace innertile
