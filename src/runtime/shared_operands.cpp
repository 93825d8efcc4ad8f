#include "runtime/shared_operands.h"

#include <algorithm>

#include "plan/sharing.h"
#include "runtime/block_loop.h"

namespace innertile {
namespace {

// Neighbours are packed together so that rows are read in long runs, but each is a stream of
// stores.
constexpr int64_t kMostPanelsAtOnce = 16;

const std::byte* At(const std::byte* first, const View& view, int64_t row, int64_t column) {
  return first + (row * view.row_stride + column * view.column_stride) * Bytes(view.type);
}

}  // namespace

void PackLhsPieces(const Routine& routine, Range pieces, const std::byte* lhs, std::byte* packed) {
  const Plan& plan = routine.plan;
  const int64_t across = CeilDiv(plan.depth, kLhsPieceDepth);
  for (int64_t piece = pieces.begin; piece < pieces.end; ++piece) {
    const Range rows =
        BlockFrom(piece / across * plan.lhs_pack_rows, plan.lhs_pack_rows, plan.rows);
    const Range depth = BlockFrom(piece % across * kLhsPieceDepth, kLhsPieceDepth, plan.depth);
    PackLhsRows(
        routine, At(lhs, plan.lhs, rows.begin, depth.begin), rows.Size(), depth.Size(),
        packed + rows.begin * plan.lhs_pitch + plan.Units(depth.begin) * plan.lhs_unit_bytes,
        plan.lhs_pitch);
  }
}

void PackRhsPieces(const Routine& routine, Range pieces, const std::byte* rhs, std::byte* packed) {
  const Plan& plan = routine.plan;
  const int64_t across = CeilDiv(plan.columns, plan.panel_width);
  for (int64_t piece = pieces.begin; piece < pieces.end;) {
    const int64_t panel = piece % across;
    const int64_t panels = std::min({pieces.end - piece, across - panel, kMostPanelsAtOnce});
    const Range depth = BlockFrom(piece / across * plan.block_depth, plan.block_depth, plan.depth);
    const Range columns =
        BlockFrom(panel * plan.panel_width, panels * plan.panel_width, plan.columns);
    PackRhsPanels(routine, At(rhs, plan.rhs, depth.begin, columns.begin), depth.Size(),
                  columns.Size(), packed + SharedPanelOffset(plan, depth.begin, columns.begin),
                  plan.PanelPitch(plan.block_depth));
    piece += panels;
  }
}

}  // namespace innertile
