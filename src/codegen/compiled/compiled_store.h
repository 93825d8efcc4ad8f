// The consumer of a compiled problem's tiles: its epilogue, with nothing left to decide, and C.
#ifndef INNERTILE_CODEGEN_COMPILED_COMPILED_STORE_H_
#define INNERTILE_CODEGEN_COMPILED_COMPILED_STORE_H_

#include "codegen/epilogue/epilogue.h"
#include "codegen/tile/consumer.h"
#include "plan/compiled_plan.h"

namespace innertile {

// Rows and columns are the plan's, which may be swapped.
class CompiledStore final : public TileConsumer {
 public:
  // `operands` points to one pointer for each operation that takes an operand.
  CompiledStore(const Machine& machine, const CompiledPlan& plan, ir::Value c, ir::Value operands,
                ir::Value n);

  void Expect(const TilePlace& place) const override;
  void Consume(const Tile& tile, const TilePlace& place) const override;

 private:
  [[nodiscard]] bool IsContiguous() const;
  // In these three, `place` is that of one vector, and its `columns` are the real lanes.
  [[nodiscard]] LanesInMemory LanesOf(ir::Value matrix, Element type, const TilePlace& place) const;
  [[nodiscard]] ir::Value LoadOperand(ExtraOperand kind, ir::Value values, ir::Type type,
                                      const TilePlace& place) const;
  void StoreVector(ir::Value sums, const TilePlace& place) const;

  const Machine& machine_;
  const CompiledPlan& plan_;
  const Epilogue& epilogue_;
  ir::Value c_;
  ir::Values operands_;
  ir::Value n_;
};

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_COMPILED_COMPILED_STORE_H_
