// Weights are a B whose order of summation is settled once, for every M: the intrinsic, whether
// lanes run along K, and the depth of the cache blocks. They are packed, or read where they lie.
//
// Packed weights are [cache block of depth][panel][cell]. So a cache block is contiguous, or for a
// format, one run in each of its planes.
#ifndef INNERTILE_PLAN_WEIGHTS_LAYOUT_H_
#define INNERTILE_PLAN_WEIGHTS_LAYOUT_H_

#include <algorithm>
#include <cstdint>

#include "model/arithmetic.h"
#include "model/block_scheme.h"
#include "model/intrinsic.h"
#include "model/kernel_abi.h"
#include "model/target.h"
#include "plan/operand.h"

namespace innertile {

struct WeightsLayout {
  Storage storage;
  int64_t k;
  int64_t n;
  const Intrinsic* intrinsic;
  Element element;            // of dense weights
  const BlockFormat* format;  // of quantized ones
  BlockScheme scheme;
  bool by_columns;  // each column is one dot product
  int64_t block_depth;

  // Weights in place have these strides, which count as a Source's do.
  int64_t depth_stride;
  int64_t width_stride;

  // Only packed weights have these.
  int64_t panel_width;
  int64_t cell_depth;
  int64_t cell_bytes;
  int streams;  // that memory is read in

  [[nodiscard]] Source AsSource() const {
    return {storage, element, depth_stride, width_stride, this};
  }
  [[nodiscard]] int ZeroPoint() const { return innertile::ZeroPoint(*intrinsic, *format); }
  [[nodiscard]] int64_t Planes() const { return format == nullptr ? 1 : streams; }
  [[nodiscard]] int64_t PanelCount() const { return CeilDiv(n, panel_width); }
  [[nodiscard]] int64_t PanelBytes(int64_t depth) const {
    return CeilDiv(depth, cell_depth) * cell_bytes;
  }
  [[nodiscard]] int64_t PlaneBytes() const {
    return RoundUp(CeilDiv(PanelCount() * CeilDiv(k, cell_depth), Planes()) * cell_bytes,
                   kCacheLine);
  }
  [[nodiscard]] PlanePosition PositionOf(int64_t cell) const {
    return {cell, PlaneBytes(), Log2(streams)};
  }
  [[nodiscard]] int64_t MatrixBytes() const { return Planes() * PlaneBytes(); }
  // `first_k` begins a cache block.
  [[nodiscard]] int64_t Cell(int64_t first_k, int64_t panel) const {
    return PanelCount() * CeilDiv(first_k, cell_depth) +
           panel * CeilDiv(std::min(block_depth, k - first_k), cell_depth);
  }
};

WeightsLayout DenseWeightsLayout(const Target& target, Element element, int64_t k, int64_t n);
WeightsLayout BlockWeightsLayout(const Target& target, const BlockFormat& format, int64_t k,
                                 int64_t n);

// Gives the layout of these weights when they lie unpacked, at these strides. Block formats sum in
// the order of their packed copy.
WeightsLayout InPlace(WeightsLayout packed, const Target& target, int64_t depth_stride,
                      int64_t width_stride);

// The depth that one turn of a kernel's inner loop covers, where its rhs is in panels.
inline int TurnDepth(const Intrinsic& intrinsic) {
  return intrinsic.matrix == nullptr ? kStepsPerTurn * intrinsic.k : intrinsic.Depth();
}

// The depth of a cache block whose rhs is in panels, and the same evened out over `k`.
int64_t UsualDepth(const Target& target, const Intrinsic& intrinsic);
int64_t BlockDepth(const Target& target, const Intrinsic& intrinsic, int64_t k);

}  // namespace innertile

#endif  // INNERTILE_PLAN_WEIGHTS_LAYOUT_H_
