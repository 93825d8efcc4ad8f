// The first step of a plan: which kernel multiplies, how each operand reaches it, and where its
// sums go. From here on the product is spoken of as the kernels see it:
//
//   out (rows × columns) = lhs (rows × depth) · rhs (depth × columns)
//
// The lhs is broadcast and the rhs fills vectors. They are A and B, or when swapped, Bᵀ and Aᵀ.
// Sizes count real numbers, so a complex product is twice as large in two of its three.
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
  Output out;
  Element acc;
  Conjugates conjugates;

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
  // How many steps of the depth one of the caller's numbers takes.
  [[nodiscard]] int DepthParts() const {
    return out.fold == Fold::kRows ? 1 : Parts(out.view.type);
  }
  [[nodiscard]] bool IsDots() const { return rhs.layout.form == Form::kAlongDepth; }
  [[nodiscard]] bool IsScalar() const { return rhs.layout.form == Form::kScalars; }
  [[nodiscard]] bool IsWide() const { return TileColumns() > rhs.layout.panel_width; }
  // One tile holds all rows, so each value of the rhs is needed once, straight from its source.
  [[nodiscard]] bool ReadsRhsOnce() const { return !rhs.IsStaged() && rows <= tile_rows; }
  // Weights settle the order of summation, which no later step may then change.
  [[nodiscard]] const WeightsLayout* Weights() const { return rhs.source.weights; }
};

// Visits every tiling that the catalogue has kernels for.
void ForEachTiling(const Problem& problem, const Target& target,
                   const std::function<void(const Tiling&)>& visit);

// The kernel for a tile of this size, which reads its rhs as `rhs` lays it out.
KernelKey TileKey(const Tiling& tiling, const Operand& rhs, int rows, int vectors);
inline KernelKey TileKey(const Tiling& tiling) {
  return TileKey(tiling, tiling.rhs, tiling.tile_rows, tiling.tile_vectors);
}

// Says how the last panel reaches its kernel.
Operand EdgeOperand(const Tiling& tiling);

}  // namespace innertile

#endif  // INNERTILE_PLAN_TILING_H_
