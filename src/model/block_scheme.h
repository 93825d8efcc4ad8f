// How a block format is multiplied on a CPU, and the layouts that follow from that.
//
// Each 32-bit lane of a vector is one column. A step gives every lane four weights, as bytes of
// level + zero. Activations are signed bytes with one scale for each block. Steps add up in
// integers for a run, which starts at -zero * sum(activations) and ends by being scaled.
#ifndef INNERTILE_MODEL_BLOCK_SCHEME_H_
#define INNERTILE_MODEL_BLOCK_SCHEME_H_

#include <cstdint>

#include "model/block_format.h"
#include "model/intrinsic.h"

namespace innertile {

inline constexpr int kStepValues = 4;
inline constexpr int kBlockTurnValues = 32;  // a kernel prefetches once in this many values
inline constexpr int kBlockPanelVectors = 2;

enum class Minimums : uint8_t { kNone, kPerBlock, kPerGroup };

// Formats with equal schemes share the kernels that quantize and that multiply expanded weights.
struct BlockScheme {
  const Intrinsic* intrinsic;
  // Expanded weights take this intrinsic. It may be taller, and gives the same integers.
  const Intrinsic* expanded_intrinsic;
  int block;  // weights that share a scale
  int group;  // weights that share a sub-scale
  int run;    // weights whose sum is certain to fit the intrinsic's accumulator
  bool has_zero;
  bool has_scale;
  Minimums minimums;
  bool has_float_sub_scales;
  // Each level times its sub-scale is still an operand, so expanded weights are those products,
  // and a whole block is one run. Signed operands hold them negated, which makes room for 128.
  bool folds_sub_scales;
  bool gathers;  // the entries of a code book, where that is faster than loading each

  [[nodiscard]] bool HasSubScales() const { return group < block; }
  [[nodiscard]] bool ExpandsSubScales() const { return HasSubScales() && !folds_sub_scales; }
  // A 16-bit accumulator is widened by multiplying it with its sub-scale, if that is whole.
  [[nodiscard]] bool SubScalesInIntegers() const {
    return intrinsic->acc == Element::kI16 && !has_float_sub_scales;
  }
  [[nodiscard]] int VectorBytes() const { return intrinsic->VectorBytes(); }
  [[nodiscard]] int Lanes() const { return VectorBytes() / 4; }
  [[nodiscard]] int PanelWidth() const { return kBlockPanelVectors * Lanes(); }
  // A 16-bit intrinsic takes a step in two parts: its even bytes, then its odd bytes.
  [[nodiscard]] int PartsPerStep() const { return Bytes(intrinsic->lhs); }
  // A signed intrinsic's expanded weights are bare levels, so that its runs all start alike.
  [[nodiscard]] bool ExpandsToLevels() const { return intrinsic->rhs == Element::kI8; }
  // This intrinsic multiplies sub-scales and sub-minimums, which are i16.
  [[nodiscard]] const Intrinsic& PairIntrinsic() const {
    return *FastestFlatIntrinsic(intrinsic->needs, Element::kI16, Element::kI16);
  }
  [[nodiscard]] int ExpandedRows() const { return expanded_intrinsic->Rows(); }
  [[nodiscard]] int MinimumPairs() const {
    return minimums == Minimums::kPerGroup ? block / group / 2 : 0;
  }

  // A block of one row of activations: [values][f32 scale][start of each run][sums for minimums].
  // The sums are an i16 for each group, or for kPerBlock one f32, already scaled.
  [[nodiscard]] int ActivationScaleOffset() const { return block * PartsPerStep(); }
  [[nodiscard]] int ActivationStartsOffset() const { return ActivationScaleOffset() + 4; }
  [[nodiscard]] int ActivationSumsOffset() const {
    return ActivationStartsOffset() + (has_zero ? 4 * block / run : 0);
  }
  [[nodiscard]] int ActivationBytes() const {
    return ActivationSumsOffset() + (minimums == Minimums::kPerBlock ? 4 : 4 * MinimumPairs());
  }

  // An expanded block holds operands that need no decoding, each a panel wide:
  // [scale][minimum][pairs of sub-minimums], and for each group [sub-scale][parts of its steps].
  // Scales and the minimum are in the order of an accumulator's lanes, so once for each of its
  // rows.
  [[nodiscard]] int ExpandedHeaderOperands() const {
    return ((has_scale ? 1 : 0) + (minimums == Minimums::kNone ? 0 : 1)) * ExpandedRows() +
           MinimumPairs();
  }
  [[nodiscard]] int ExpandedGroupOperands() const {
    return (ExpandsSubScales() ? ExpandedRows() : 0) + group / kStepValues * PartsPerStep();
  }
  [[nodiscard]] int ExpandedBytes() const {
    return (ExpandedHeaderOperands() + block / group * ExpandedGroupOperands()) *
           kBlockPanelVectors * VectorBytes();
  }
};

BlockScheme ChooseScheme(Features features, const BlockFormat& format);

// What is added to a level to make it an operand of this intrinsic.
int ZeroPoint(const Intrinsic& intrinsic, const BlockFormat& format);

// No scheme needs more bytes than this for 32 activations.
inline constexpr int kMostActivationBytesPer32 = 76;

// A packed block is the source's bits in another order: a header with the scale and the minimums,
// and then equal slices with codes and sub-scales. Sizes are for one column.
struct PackedBlock {
  int header_bytes;
  int slice_values;
  int slice_bytes;
  int bytes;
};

PackedBlock PackedBlockOf(const BlockFormat& format);

}  // namespace innertile

#endif  // INNERTILE_MODEL_BLOCK_SCHEME_H_
