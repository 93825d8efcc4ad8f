#include "plan/matrix_cost.h"

#include <algorithm>

namespace innertile {
namespace {

// These come from bare loops on an Emerald Rapids. A turn of two by two instructions takes 64
// cycles with both operands in L1, 74 with the rhs in L2, and 86 with both there.
constexpr double kRhsLineCycles = 0.35;
constexpr double kLeastLineCycles = 1.35;

// These are fitted to the times of rival plans there (`bench/run --suite W3`).
constexpr double kLhsLineCycles = 0.6;         // from L2, which prefetches keep busy
constexpr double kStraddlingLineCycles = 0.7;  // a row of a register that spans two cache lines
constexpr double kConfigureCycles = 450;       // for each call; ldtilecfg alone takes 200
constexpr double kAccumulatorCycles = 45;      // to clear and store one
constexpr double kTailLineCycles = 4;          // to copy the rhs for a last, short turn
constexpr double kRaggedRowCycles = 15;        // through the finish kernel

}  // namespace

double MatrixCycles(const Tiling& tiling, const Blocking& blocking, const Target& target) {
  const Intrinsic& intrinsic = *tiling.intrinsic;
  const MatrixUnit& unit = *intrinsic.matrix;
  const Operand& lhs = tiling.lhs;
  const int64_t block_depth = std::min(tiling.depth, blocking.depth);
  const int64_t stride = lhs.IsStaged() ? kCacheLine : lhs.source.width_stride;
  const int64_t row_bytes = std::max(lhs.layout.PanelBytes(block_depth), CacheBytesEach(stride));
  const bool lhs_in_l1 = tiling.tile_rows * row_bytes <= target.caches.l1 * 3 / 4;

  const double turns = Real(CeilDiv(tiling.depth, intrinsic.Depth()));
  const double vectors = Real(CeilDiv(tiling.columns, intrinsic.lanes));
  const double row_tiles = Real(CeilDiv(tiling.rows, tiling.tile_rows));
  const double accumulators = Real(CeilDiv(tiling.rows, unit.rows)) * vectors;
  const double rhs_lines = row_tiles * vectors * unit.steps;
  const double lhs_loads = Real(tiling.rows) * Real(CeilDiv(tiling.columns, tiling.TileColumns()));
  const double far_lhs_lines = lhs_in_l1 ? 0 : lhs_loads;
  const double delays = rhs_lines * kRhsLineCycles + far_lhs_lines * kLhsLineCycles +
                        (stride % kCacheLine == 0 ? 0 : lhs_loads * kStraddlingLineCycles);
  const double turn = std::max(accumulators * IssueCycles(intrinsic, target) + delays,
                               (rhs_lines + far_lhs_lines) * kLeastLineCycles);

  const double blocks = Real(CeilDiv(tiling.depth, blocking.depth));
  const double calls = row_tiles * Real(CeilDiv(tiling.columns, blocking.columns) +
                                        (tiling.columns % tiling.TileColumns() == 0 ? 0 : 1));
  const double tail = tiling.depth % intrinsic.Depth() == 0 ? 0 : rhs_lines * kTailLineCycles;
  const double ragged_rows = tiling.columns % intrinsic.lanes == 0 ? 0 : Real(tiling.rows);
  return turns * turn + tail +
         blocks * (accumulators * kAccumulatorCycles + calls * kConfigureCycles +
                   ragged_rows * kRaggedRowCycles);
}

}  // namespace innertile
