#include "runtime/product.h"

#include "runtime/team.h"

#include <algorithm>

#include "plan/describe.h"

namespace innertile {
namespace {

Factor FactorOf(double value, Element type) {
  if (type == Element::kF64) return {.f64 = value};
  if (type == Element::kF32) return {.f32 = static_cast<float>(value)};
  return {.i32 = static_cast<int32_t>(static_cast<int64_t>(value))};
}

StoreArgs MakeStore(const Problem& problem, const Routine& routine, double alpha, double beta) {
  const View& out = routine.plan.out;
  const bool needs_finish = out.type != routine.plan.acc || out.column_stride != 1 ||
                            problem.has_scale || problem.has_bias || problem.routed ||
                            problem.activation != Activation::kNone;
  return {.row_stride = problem.routed ? 0 : out.row_stride * Bytes(out.type),
          .column_stride = out.column_stride * Bytes(out.type),
          .steps = (problem.has_alpha ? kTimesAlpha : 0) | (problem.has_beta ? kPlusBetaC : 0) |
                   (needs_finish ? kNeedsFinish : 0) |
                   (routine.plan.choice.swapped ? kVectorsPerRow : 0),
          .alpha = FactorOf(alpha, EpilogueType(out.type)),
          .beta = FactorOf(beta, EpilogueType(out.type)),
          .finish = routine.finish,
          .activation = static_cast<int64_t>(problem.activation)};
}

int64_t ExpertsInUse(const Product& product) {
  return std::min(product.problem.m, product.routing.experts);
}

const Routine& TypicalRoutine(const Product& product) {
  return product.RoutineFor(CeilDiv(product.problem.m, ExpertsInUse(product)));
}

}  // namespace

Offsets Batch::OffsetsOf(int64_t index) const {
  Offsets offsets = {};
  for (int dimension = rank - 1; dimension >= 0; --dimension) {
    const int64_t position = index % shape[dimension];
    index /= shape[dimension];
    for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += position * strides[dimension][i];
  }
  return offsets;
}

const Routine& Product::RoutineFor(int64_t expert_rows) const {
  int index = 0;
  while (index + 1 < routine_count && kExpertRows[index] < expert_rows) ++index;
  return routines[index];
}

int64_t Product::ThreadScratchBytes() const {
  int64_t bytes = 0;
  for (const Routine& routine : Routines()) {
    bytes = std::max(bytes, routine.plan.thread_scratch_bytes);
  }
  return bytes;
}

void PlanProduct(Product& product, const KernelTable& kernels, int most_threads, double alpha,
                 double beta) {
  const Problem& problem = product.problem;
  if (!problem.routed) {
    UsePlan(product, MakePlan(problem, *product.target, most_threads), kernels, alpha, beta);
    return;
  }
  product.routine_count = 0;
  product.is_brief = false;
  for (const int64_t rows : kExpertRows) {
    Problem one_expert = problem;
    one_expert.m = rows;
    product.routines[product.routine_count++] =
        MakeRoutine(MakePlan(one_expert, *product.target, 1), kernels);
    if (rows >= problem.m) break;
  }
  product.threads = UsefulThreads(
      TypicalRoutine(product).plan.cycles * static_cast<double>(ExpertsInUse(product)),
      most_threads);
  product.store = MakeStore(problem, product.routines[0], alpha, beta);
}

void UsePlan(Product& product, const Plan& plan, const KernelTable& kernels, double alpha,
             double beta) {
  product.routines[0] = MakeRoutine(plan, kernels);
  product.routine_count = 1;
  product.threads = plan.threads;
  product.is_brief = plan.cycles < kWakingCycles;
  product.store = MakeStore(product.problem, product.routines[0], alpha, beta);
}

std::string DescribeProduct(const Product& product, int threads) {
  const bool routed = product.problem.routed;
  Plan shown = routed ? TypicalRoutine(product).plan : product.routines[0].plan;
  shown.threads = threads;
  if (!routed) return DescribeInLine(shown, *product.target);
  shown.rows = product.problem.m;
  return DescribeInLine(shown, *product.target) +
         " experts=" + std::to_string(product.routing.experts);
}

}  // namespace innertile
