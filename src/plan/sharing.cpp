#include "plan/sharing.h"

#include <algorithm>

#include "plan/cost.h"
#include "plan/limits.h"

namespace innertile {
namespace {

constexpr double kPackingChunkCycles = 500;

int64_t Panels(const Plan& plan) { return CeilDiv(plan.columns, plan.panel_width); }

}  // namespace

std::optional<Plan> WithSharing(Plan plan, const Problem& problem, bool lhs, bool rhs) {
  if (!lhs && !rhs) return plan;
  if (plan.weights != nullptr || plan.batches > 1 || plan.depth == 0) return std::nullopt;
  if (lhs && plan.lhs_access != LhsAccess::kPacked) return std::nullopt;
  if (rhs && plan.choice.rhs_access != RhsAccess::kPacked) return std::nullopt;
  // With a stride of 0, an operand can have more values than its bytes could be counted for.
  const int64_t most = MostSharedOperands(problem);
  if ((lhs ? plan.rows : 0) + (rhs ? plan.columns : 0) > most / plan.depth) return std::nullopt;
  if (lhs) plan.lhs_access = LhsAccess::kShared;
  plan.shares_rhs = rhs;
  const int64_t lhs_bytes = lhs ? plan.rows * plan.LhsPitch(plan.depth) : 0;
  if (lhs_bytes + SharedRhsBytes(plan) > most) return std::nullopt;
  return plan;
}

int64_t MostSharedOperands(const Problem& problem) {
  // No packed value is wider than a sum. The rest is room for padding.
  const auto real = [](int64_t value) { return static_cast<double>(value); };
  const double lines = real(problem.m) * real(problem.batches) + real(problem.n) + 64;
  const double bytes = 1.125 * lines * (real(problem.k) + 64) * Bytes(Accumulator(problem.a.type));
  return static_cast<int64_t>(std::min(bytes, real(kMostSharedOperandBytes)));
}

int64_t RhsPieces(const Plan& plan) {
  return plan.shares_rhs ? CeilDiv(plan.depth, plan.block_depth) * Panels(plan) : 0;
}

int64_t SharedRhsBytes(const Plan& plan) {
  return RhsPieces(plan) * plan.PanelPitch(plan.block_depth);
}

int64_t SharedPanelOffset(const Plan& plan, int64_t k, int64_t column) {
  return (k / plan.block_depth * Panels(plan) + column / plan.panel_width) *
         plan.PanelPitch(plan.block_depth);
}

int64_t LhsPieces(const Plan& plan) {
  if (plan.lhs_access != LhsAccess::kShared) return 0;
  return CeilDiv(plan.rows, plan.lhs_pack_rows) * CeilDiv(plan.depth, kLhsPieceDepth);
}

Workload SharingWorkload(const Plan& plan) {
  const int64_t units = std::max(LhsPieces(plan), RhsPieces(plan));
  return {.units = units,
          .line_units = 1,
          .unit_cycles = SharedPackingCycles(plan) / static_cast<double>(units),
          .chunk_cycles = kPackingChunkCycles};
}

Range PiecesOf(const Workload& sharing, Range units, int64_t pieces) {
  return {units.begin * pieces / sharing.units, units.end * pieces / sharing.units};
}

}  // namespace innertile
