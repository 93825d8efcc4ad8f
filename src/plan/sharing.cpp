#include "plan/sharing.h"

namespace innertile {
namespace {

// A relayout stores whole cache lines, so each piece must end on one, or it would write the next's.
constexpr int64_t kLhsPieceDepth = 512;

SharedOperand Share(const Tiling& tiling, const Layout& layout, int64_t width, int64_t slab_depth,
                    int64_t piece_depth, int64_t piece_width) {
  const int64_t pitch = layout.PanelPitch(slab_depth);
  const int64_t slab_bytes = layout.PanelCount(width) * pitch;
  return {
      .slab_depth = slab_depth,
      .slab_bytes = slab_bytes,
      .pitch = pitch,
      .batch_bytes = CeilDiv(tiling.depth, slab_depth) * slab_bytes,
      .piece_depth = piece_depth,
      .piece_width = piece_width,
      .pieces = tiling.batches * CeilDiv(tiling.depth, piece_depth) * CeilDiv(width, piece_width)};
}

}  // namespace

SharedOperand SharedLhs(const Tiling& tiling, const Blocking& blocking) {
  const Layout& layout = tiling.lhs.layout;
  if (tiling.lhs.StagesWholeRows()) {
    return Share(tiling, layout, tiling.rows, tiling.depth, tiling.depth, layout.panel_width);
  }
  return Share(tiling, layout, tiling.rows, tiling.depth, kLhsPieceDepth,
               RoundUp(blocking.lhs_group_rows, layout.panel_width));
}

SharedOperand SharedRhs(const Tiling& tiling, const Blocking& blocking) {
  const Layout& layout = tiling.rhs.layout;
  return Share(tiling, layout, tiling.columns, blocking.depth, blocking.depth, layout.panel_width);
}

}  // namespace innertile
