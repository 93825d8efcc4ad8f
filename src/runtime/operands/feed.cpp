#include "runtime/operands/feed.h"

#include "plan/storage.h"

namespace innertile {

Feed::Feed(const Operand& operand, const SharedOperand& shared, Features features,
           const KernelTable& kernels)
    : operand_(operand), shared_(shared), code_(&CodeFor(operand.source.storage)), kernels_() {
  if (!operand.IsStaged()) return;
  const KernelKey key = StagingKeyOf(operand, features);
  if (operand.layout.blocks == nullptr) {
    kernels_.relayout = kernels.Find<RelayoutFunction>(key);
    return;
  }
  kernels_.blocks = kernels.Find<BlockFunction>(key);
  if (operand.staging == Staging::kQuantize) {
    kernels_.relayout = kernels.Find<RelayoutFunction>(RelayoutKeyOf(operand, features));
  }
}

Panels Feed::SharedBlock(const std::byte* copy, const Box& box) const {
  const Layout& layout = operand_.layout;
  return {copy + shared_.Offset(layout, box.depth.begin, box.width.begin), layout.cell_bytes,
          shared_.pitch};
}

Runs Feed::RunsOf(const std::byte* data, const Box& box) const {
  if (!shared_.Exists()) return code_->runs(operand_.source, data, box);
  const Layout& layout = operand_.layout;
  return {SharedBlock(data, box).first, layout.Panels(box.width.Size()),
          layout.PanelBytes(box.depth.Size()), shared_.pitch};
}

void Feed::Share(Origin origin, const Box& box, std::byte* copy) const {
  code_->stage(operand_, kernels_, origin, box,
               copy + shared_.Offset(operand_.layout, box.depth.begin, box.width.begin),
               shared_.pitch);
}

}  // namespace innertile
