#include "plan/weights_layout.h"

#include <bit>

#include "model/kernel_abi.h"
#include "model/kernel_key.h"
#include "plan/limits.h"

namespace innertile {

int64_t BlockDepth(const Target& target, const Intrinsic& intrinsic, int64_t k) {
  // A tile's rows of the lhs stay in L1 while the rhs streams past them.
  const int64_t row_bytes = std::min(
      static_cast<int64_t>(std::bit_floor<uint64_t>(target.caches.l1 / 12)), kDeepestPanelBytes);
  return EvenPart(k, row_bytes / Bytes(intrinsic.lhs), int64_t{kStepsPerTurn} * intrinsic.k);
}

WeightsLayout DenseWeightsLayout(const Target& target, Element element, int64_t k, int64_t n) {
  const Intrinsic& flat = *ChooseIntrinsic(target.features, element, element, Height::kFlat);
  const int64_t line = kCacheLine / Bytes(element);
  if (2 * n <= flat.lanes && k >= 4 * line) {
    return {.k = k,
            .n = n,
            .intrinsic = &flat,
            .element = element,
            .panel_width = 1,
            .unit_depth = line,
            .unit_bytes = kCacheLine,
            .block_depth = EvenPart(k, kDeepestDotBytes / Bytes(flat.lhs), line),
            .streams = target.memory_streams};
  }
  const Intrinsic& intrinsic = *ChooseIntrinsic(target.features, element, element, Height::kAny);
  PanelLayout panel = RhsLayout(intrinsic, element);
  panel.vectors = static_cast<int>(std::clamp<int64_t>(CeilDiv(n, panel.lanes), 1, panel.vectors));
  return {.k = k,
          .n = n,
          .intrinsic = &intrinsic,
          .element = element,
          .panel_width = panel.Width(),
          .unit_depth = panel.group,
          .unit_bytes = panel.StepBytes(),
          .block_depth = BlockDepth(target, intrinsic, k),
          .streams = target.memory_streams};
}

WeightsLayout BlockWeightsLayout(const Target& target, const BlockFormat& format, int64_t k,
                                 int64_t n) {
  const BlockScheme scheme = ChooseScheme(target.features, format);
  const int64_t deepest =
      scheme.ExpandedRows() > 1 ? kDeepestTallBlocks : target.caches.l1 / 8 / scheme.Parts();
  return {.k = k,
          .n = n,
          .intrinsic = scheme.intrinsic,
          .format = &format,
          .scheme = scheme,
          .panel_width = scheme.PanelWidth(),
          .unit_depth = format.values,
          .unit_bytes = int64_t{PackedBlockOf(format).bytes} * scheme.PanelWidth(),
          .block_depth = EvenPart(k, deepest, format.values),
          .streams = target.memory_streams};
}

}  // namespace innertile
