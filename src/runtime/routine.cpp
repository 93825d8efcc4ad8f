#include "runtime/routine.h"

namespace innertile {
namespace {

int64_t TurnDepth(const Plan& plan) {
  const RhsAccess access = plan.choice.rhs_access;
  if (plan.IsQuantized()) {
    return access == RhsAccess::kPacked ? 32 : PackedBlockOf(*plan.weights->format).slice_values;
  }
  return plan.unit_depth * (access == RhsAccess::kDots ? plan.intrinsic->lanes : kStepsPerTurn);
}

std::optional<Routine::Stretch> OnlySweep(const Routine& routine) {
  const Plan& plan = routine.plan;
  const bool in_place = plan.weights == nullptr && plan.lhs_access == LhsAccess::kInPlace &&
                        plan.choice.rhs_access != RhsAccess::kPacked && !routine.packs_edge;
  const bool one_block = plan.block_depth >= plan.depth && plan.block_columns >= plan.columns;
  if (!in_place || !one_block || plan.prefetches_lhs || plan.prefetches_rhs) return std::nullopt;
  if (routine.tiles_end == plan.columns) return Routine::kTiles;
  return routine.panels_end == 0 ? std::optional(Routine::kEdge) : std::nullopt;
}

}  // namespace

Routine MakeRoutine(const Plan& plan, const KernelTable& kernels) {
  Routine routine = {.plan = plan,
                     .tiles_end = plan.columns,
                     .panels_end = plan.columns,
                     .turn_depth = TurnDepth(plan)};
  const RhsAccess access = plan.choice.rhs_access;
  const int lanes = plan.intrinsic->lanes;
  // Other kernels can read a whole tile at the edge, so they need no narrower ones.
  if (!plan.IsQuantized() && access != RhsAccess::kDots) {
    routine.tiles_end = RoundDown(plan.columns, plan.tile_columns);
    routine.panels_end = RoundDown(plan.columns, plan.panel_width);
    routine.packs_edge = plan.PacksEdge();
  }
  const auto find = [&](Routine::Stretch stretch, int64_t vectors, bool packed) {
    for (int rows = 1; rows <= plan.tile_rows; ++rows) {
      routine.multiply[stretch][rows] =
          kernels.Find<MultiplyFunction>(TileKey(plan, rows, static_cast<int>(vectors), packed));
    }
  };
  if (routine.tiles_end > 0) find(Routine::kTiles, plan.choice.vectors, false);
  if (routine.panels_end > routine.tiles_end)
    find(Routine::kPanels, plan.panel_width / lanes, false);
  if (plan.columns > routine.panels_end) {
    find(Routine::kEdge, CeilDiv(plan.columns - routine.panels_end, lanes), routine.packs_edge);
  }

  routine.only_sweep = OnlySweep(routine);

  if (plan.lhs_access != LhsAccess::kInPlace) {
    routine.pack_lhs = kernels.Find<RelayoutFunction>(LhsPackKey(plan));
  }
  if (plan.IsQuantized()) {
    routine.expand = kernels.Find<BlockFunction>(RhsPackKey(plan));
    routine.quantize = kernels.Find<BlockFunction>(QuantizeKey{plan.weights->scheme});
  } else if (access == RhsAccess::kPacked || routine.packs_edge) {
    routine.pack_rhs = kernels.Find<RelayoutFunction>(RhsPackKey(plan));
  }
  const Features unit = WidestVectorUnit(plan.intrinsic->needs).needs;
  routine.finish = kernels.Find<FinishFunction>(FinishKey{unit, plan.acc, plan.out.type});
  routine.finish_sums = kernels.Find<FinishFunction>(FinishKey{unit, plan.acc, plan.acc});
  return routine;
}

}  // namespace innertile
