#include "plan/weights_layout.h"

#include <bit>

#include "model/kernel_abi.h"
#include "model/kernel_key.h"
#include "plan/limits.h"

namespace innertile {
namespace {

// Weights in place whose rows are contiguous serve one token and many with one depth of block. One
// token streams fastest from shallow blocks, and many store their sums least often with deep ones.
constexpr int64_t kDepthOfRowsInPlace = 128;

// A matrix unit would store its sums too often with rows that fit L1. On an Emerald Rapids, half of
// this loses up to 40% on packed weights, and twice this gains nothing.
constexpr int64_t kMatrixRowBytes = 2 * kKiB;

const Intrinsic& IntrinsicOfPanels(const Target& target, Element element, int64_t k) {
  const Intrinsic& fastest = *FastestIntrinsic(target.features, element, element);
  // A matrix unit rounds any activations to its own type, and f16 has too little range for that.
  // Nor does it repay being configured for less than one instruction's depth.
  const bool suits =
      fastest.matrix == nullptr || (element != Element::kF16 && k >= fastest.Depth());
  const Intrinsic& flat = *CheapestFlatIntrinsic(target, element, element);
  return suits && Rate(fastest, target) > Rate(flat, target) ? fastest : flat;
}

}  // namespace

int64_t UsualDepth(const Target& target, const Intrinsic& intrinsic) {
  // A tile's rows of the lhs stay in L1 while the rhs streams past them.
  auto row_bytes = static_cast<int64_t>(std::bit_floor<uint64_t>(target.caches.l1 / 12));
  if (intrinsic.matrix != nullptr) row_bytes = kMatrixRowBytes;
  return row_bytes / Bytes(intrinsic.lhs);
}

int64_t BlockDepth(const Target& target, const Intrinsic& intrinsic, int64_t k) {
  return EvenPart(k, UsualDepth(target, intrinsic), TurnDepth(intrinsic));
}

WeightsLayout DenseWeightsLayout(const Target& target, Element element, int64_t k, int64_t n) {
  WeightsLayout layout = {.storage = Storage::kPackedPanels,
                          .k = k,
                          .n = n,
                          .intrinsic = FastestFlatIntrinsic(target.features, element, element),
                          .element = element,
                          .streams = target.memory_streams};
  // Too few columns to fill a vector are kept one by one.
  const int64_t line = kCacheLine / Bytes(element);
  if (2 * n <= layout.intrinsic->lanes && k >= 4 * line) {
    layout.by_columns = true;
    layout.block_depth = EvenPart(k, kDeepestDotBytes / Bytes(layout.intrinsic->lhs), line);
    layout.panel_width = 1;
    layout.cell_depth = line;
    layout.cell_bytes = kCacheLine;
    return layout;
  }
  layout.intrinsic = &IntrinsicOfPanels(target, element, k);
  const PanelLayout panel = FittedToWidth(RhsLayout(*layout.intrinsic, element), n);
  layout.block_depth = BlockDepth(target, *layout.intrinsic, k);
  layout.panel_width = panel.Width();
  layout.cell_depth = panel.group;
  layout.cell_bytes = panel.StepBytes();
  return layout;
}

WeightsLayout BlockWeightsLayout(const Target& target, const BlockFormat& format, int64_t k,
                                 int64_t n) {
  const BlockScheme scheme = ChooseScheme(target.features, format);
  const int64_t deepest =
      scheme.ExpandedRows() > 1 ? kDeepestPairedRows : target.caches.l1 / 8 / scheme.PartsPerStep();
  return {.storage = Storage::kPackedBlocks,
          .k = k,
          .n = n,
          .intrinsic = scheme.intrinsic,
          .format = &format,
          .scheme = scheme,
          .block_depth = EvenPart(k, deepest, format.values),
          .panel_width = scheme.PanelWidth(),
          .cell_depth = format.values,
          .cell_bytes = int64_t{PackedBlockOf(format).bytes} * scheme.PanelWidth(),
          .streams = std::min(target.memory_streams, target.most_planes)};
}

WeightsLayout InPlace(WeightsLayout packed, const Target& target, int64_t depth_stride,
                      int64_t width_stride) {
  WeightsLayout layout = packed;
  layout.storage = layout.format == nullptr ? Storage::kStrided : Storage::kBlockRows;
  layout.depth_stride = depth_stride;
  layout.width_stride = width_stride;
  if (layout.format != nullptr) return layout;

  // One token cannot afford a transpose, so the weights' own direction decides how all M are
  // summed.
  const Source source = layout.AsSource();
  layout.by_columns = source.IsAlongDepth();
  // Widening the activations pays only where many columns share that work.
  const Intrinsic& flat = packed.by_columns
                              ? *packed.intrinsic
                              : *CheapestFlatIntrinsic(target, layout.element, layout.element);
  layout.intrinsic = &flat;
  if (layout.by_columns) {
    layout.block_depth =
        EvenPart(layout.k, kDeepestDotBytes / Bytes(flat.lhs), int64_t{flat.lanes} * flat.k);
  } else if (source.IsAlongWidth()) {
    layout.block_depth = EvenPart(layout.k, kDepthOfRowsInPlace, int64_t{kStepsPerTurn} * flat.k);
  } else {
    layout.block_depth = BlockDepth(target, flat, layout.k);
  }
  return layout;
}

}  // namespace innertile
