// Packed weights: [depth block][panel][unit], where a unit is one step of the intrinsic or one
// block of the format. So a cache block is contiguous, or for a format, one run in each of its
// planes. The layout fixes the intrinsic and the depth blocks, and with them the order of
// summation, for every M.
#ifndef INNERTILE_PLAN_WEIGHTS_LAYOUT_H_
#define INNERTILE_PLAN_WEIGHTS_LAYOUT_H_

#include <algorithm>
#include <cstdint>

#include "model/arithmetic.h"
#include "model/block_scheme.h"
#include "model/intrinsic.h"
#include "model/kernel_abi.h"
#include "model/target.h"

namespace innertile {

struct WeightsLayout {
  int64_t k;
  int64_t n;
  const Intrinsic* intrinsic;
  Element element;            // of dense weights
  const BlockFormat* format;  // of quantized ones
  BlockScheme scheme;
  int64_t panel_width;
  int64_t unit_depth;
  int64_t unit_bytes;
  int64_t block_depth;
  int streams;  // the target's

  // Too few columns to fill a vector are kept one by one, for dot products.
  [[nodiscard]] bool IsByColumns() const { return panel_width == 1; }
  [[nodiscard]] int ZeroPoint() const { return innertile::ZeroPoint(*intrinsic, *format); }
  [[nodiscard]] int64_t Planes() const { return format == nullptr ? 1 : streams; }
  [[nodiscard]] int64_t Panels() const { return CeilDiv(n, panel_width); }
  [[nodiscard]] int64_t PanelBytes(int64_t depth) const {
    return CeilDiv(depth, unit_depth) * unit_bytes;
  }
  [[nodiscard]] int64_t PlaneBytes() const {
    return RoundUp(CeilDiv(Panels() * CeilDiv(k, unit_depth), Planes()) * unit_bytes, kCacheLine);
  }
  [[nodiscard]] PlanePosition PositionOf(int64_t unit) const {
    return {unit, PlaneBytes(), Log2(streams)};
  }
  [[nodiscard]] int64_t MatrixBytes() const { return Planes() * PlaneBytes(); }
  // `first_k` begins a depth block.
  [[nodiscard]] int64_t Unit(int64_t first_k, int64_t panel) const {
    return Panels() * CeilDiv(first_k, unit_depth) +
           panel * CeilDiv(std::min(block_depth, k - first_k), unit_depth);
  }
};

WeightsLayout DenseWeightsLayout(const Target& target, Element element, int64_t k, int64_t n);
WeightsLayout BlockWeightsLayout(const Target& target, const BlockFormat& format, int64_t k,
                                 int64_t n);

// The depth of a cache block whose rhs is packed.
int64_t BlockDepth(const Target& target, const Intrinsic& intrinsic, int64_t k);

}  // namespace innertile

#endif  // INNERTILE_PLAN_WEIGHTS_LAYOUT_H_
