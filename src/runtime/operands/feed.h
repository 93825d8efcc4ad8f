// A feed is an operand with its code looked up. The block loop asks it for the next cache block,
// and learns neither how the operand is stored nor whether it had to be staged.
#ifndef INNERTILE_RUNTIME_OPERANDS_FEED_H_
#define INNERTILE_RUNTIME_OPERANDS_FEED_H_

#include <cstddef>

#include "plan/sharing.h"
#include "runtime/kernel_table.h"
#include "runtime/operands/storage_code.h"

namespace innertile {

class Feed {
 public:
  Feed() = default;
  Feed(const Operand& operand, const SharedOperand& shared, Features features,
       const KernelTable& kernels, Conjugates conjugates = {}, Complex factor = {1, 0});

  [[nodiscard]] const Operand& operand() const { return operand_; }
  [[nodiscard]] const SharedOperand& shared() const { return shared_; }
  [[nodiscard]] bool StagesEachBlock() const { return operand_.IsStaged() && !shared_.Exists(); }

  // If the operand is shared, `data` in the next three functions is the staged copy.
  [[nodiscard]] PanelView Block(const std::byte* data, const Box& box, std::byte* scratch) const {
    if (!operand_.IsStaged()) return code_->locate(operand_, data, box);
    return shared_.Exists() ? SharedBlock(data, box) : Stage({data}, box, scratch);
  }
  [[nodiscard]] Runs RunsOf(const std::byte* data, const Box& box) const;
  [[nodiscard]] PrefetchArgs JustAhead(const std::byte* data, const Box& box, int64_t turns) const {
    return code_->just_ahead(operand_, data, box, turns);
  }

  // Panels are put `pitch` apart, or with 0, as their layout suggests.
  PanelView Stage(Origin origin, const Box& box, std::byte* scratch, int64_t pitch = 0) const {
    if (pitch == 0) pitch = operand_.layout.PanelPitch(box.depth.Size());
    return {scratch, operand_.layout.cell_bytes,
            code_->stage(operand_, staging_, origin, box, scratch, pitch)};
  }
  // Stages a box into its place in the shared copy.
  void Share(Origin origin, const Box& box, std::byte* copy) const;

 private:
  [[nodiscard]] PanelView SharedBlock(const std::byte* copy, const Box& box) const;

  Operand operand_;
  SharedOperand shared_;
  const StorageCode* code_;
  StagingCode staging_;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_OPERANDS_FEED_H_
