// The first step of a plan: which kernel multiplies, and how each operand reaches it. From here on
// the product is spoken of as the kernels see it:
//
//   out (rows × columns) = lhs (rows × depth) · rhs (depth × columns)
//
// The lhs is broadcast and the rhs fills vectors. They are A and B, or when swapped, Bᵀ and Aᵀ.
#ifndef INNERTILE_PLAN_TILING_H_
#define INNERTILE_PLAN_TILING_H_

#include <cstdint>
#include <functional>

#include "plan/operand.h"
#include "plan/problem.h"

namespace innertile {

struct Tiling {
  bool swapped;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t batches;
  View out;
  Element acc;

  const Intrinsic* intrinsic;
  Operand lhs;
  Operand rhs;
  int tile_rows;
  int tile_vectors;
  // The library gives the last two tiles equal rows. Compiled code has one short tile instead.
  bool evens_last_tiles = true;

  [[nodiscard]] int64_t TileColumns() const {
    return int64_t{tile_vectors} * rhs.layout.panel.lanes;
  }
  [[nodiscard]] bool IsDots() const { return rhs.layout.form == Form::kAlongDepth; }
  [[nodiscard]] bool IsWide() const { return TileColumns() > rhs.layout.panel_width; }
  // One tile holds all rows, so each value of the rhs is needed once, straight from its source.
  [[nodiscard]] bool ReadsRhsOnce() const { return !rhs.IsStaged() && rows <= tile_rows; }
  // Weights settle the order of summation, which no later step may then change.
  [[nodiscard]] const WeightsLayout* Weights() const { return rhs.source.weights; }
};

// Every tiling that the catalogue has kernels for.
void ForEachTiling(const Problem& problem, const Target& target,
                   const std::function<void(const Tiling&)>& visit);

// The kernel for a tile of this size, which reads its rhs as `rhs` lays it out.
KernelKey TileKey(const Tiling& tiling, const Operand& rhs, int rows, int vectors);
inline KernelKey TileKey(const Tiling& tiling) {
  return TileKey(tiling, tiling.rhs, tiling.tile_rows, tiling.tile_vectors);
}

// Whether every tile passes through a finish kernel, for what multiply kernels cannot do.
inline bool NeedsFinish(const Problem& problem, const Tiling& tiling) {
  return tiling.out.type != tiling.acc || tiling.out.column_stride != 1 || problem.has_scale ||
         problem.routed || (problem.has_bias && tiling.swapped);
}

// How the last panel reaches its kernel.
Operand EdgeOperand(const Tiling& tiling);

}  // namespace innertile

#endif  // INNERTILE_PLAN_TILING_H_
