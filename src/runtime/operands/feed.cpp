#include "runtime/operands/feed.h"

#include "plan/storage.h"

namespace innertile {

Feed::Feed(const Operand& operand, const SharedOperand& shared, Features features,
           const KernelTable& kernels, Conjugates conjugates, Complex factor)
    : operand_(operand),
      shared_(shared),
      code_(&CodeFor(operand.source.storage)),
      staging_{.conjugates = conjugates, .factor = factor} {
  if (!operand.IsStaged()) return;
  if (operand.staging == Staging::kComplex) {
    if (operand.source.type != Element::kC64 || operand.source.width_spread != 1) return;
    // A relayout within one type only moves bits, so a c64 may pass for an f64.
    Source pairs = operand.source;
    pairs.type = Element::kF64;
    staging_.relayout = kernels.Find<RelayoutFunction>(
        RelayoutFor(features, pairs, Form::kAlongDepth, RowLayout(features, pairs.type)));
    return;
  }
  const KernelKey key = StagingKeyOf(operand, features);
  if (operand.layout.blocks == nullptr) {
    staging_.relayout = kernels.Find<RelayoutFunction>(key);
    return;
  }
  staging_.blocks = kernels.Find<BlockFunction>(key);
  if (operand.staging == Staging::kQuantize) {
    staging_.relayout = kernels.Find<RelayoutFunction>(RelayoutKeyOf(operand, features));
  }
}

PanelView Feed::SharedBlock(const std::byte* copy, const Box& box) const {
  const Layout& layout = operand_.layout;
  return {copy + shared_.Offset(layout, box.depth.begin, box.width.begin), layout.cell_bytes,
          shared_.pitch};
}

Runs Feed::RunsOf(const std::byte* data, const Box& box) const {
  if (!shared_.Exists()) return code_->runs(operand_.source, data, box);
  const Layout& layout = operand_.layout;
  return {SharedBlock(data, box).first, layout.PanelCount(box.width.Size()),
          layout.PanelBytes(box.depth.Size()), shared_.pitch};
}

void Feed::Share(Origin origin, const Box& box, std::byte* copy) const {
  code_->stage(operand_, staging_, origin, box,
               copy + shared_.Offset(operand_.layout, box.depth.begin, box.width.begin),
               shared_.pitch);
}

}  // namespace innertile
