// A compiled problem's way from sums to C: its chain of steps, with nothing left to decide.
#ifndef INNERTILE_CODEGEN_EPILOGUE_H_
#define INNERTILE_CODEGEN_EPILOGUE_H_

#include "codegen/store.h"
#include "codegen/vectors.h"
#include "plan/program.h"

namespace innertile {

// Rows and columns are the program's, which may be swapped.
class EpilogueEmitter {
 public:
  // `operands` points to one pointer for each step that takes an operand.
  EpilogueEmitter(const Machine& machine, const Program& program, ir::Value c, ir::Value operands,
                  ir::Value n);

  void PrefetchTile(ir::Value row, ir::Value column) const;

  // Only the first `rows` by `columns` of the tile are real.
  void StoreTile(const Tile& tile, ir::Value row, ir::Value column, ir::Value rows,
                 ir::Value columns) const;

 private:
  struct Place {
    ir::Value row;
    ir::Value column;
    int lanes;
    ir::Value count;  // of real lanes
  };

  [[nodiscard]] bool IsContiguous() const;
  [[nodiscard]] ir::Value Address(ir::Value matrix, Element type, const Place& place) const;
  [[nodiscard]] ir::Value LoadMatrix(ir::Value matrix, Element type, const Place& place) const;
  [[nodiscard]] ir::Value LoadOperand(const Step& step, int index, const Place& place) const;
  [[nodiscard]] ir::Value Apply(const Step& step, int operand, ir::Value x,
                                const Place& place) const;
  void StoreVector(ir::Value sums, const Place& place) const;

  const Machine& machine_;
  const Program& program_;
  const Epilogue& epilogue_;
  ir::Value c_;
  ir::Values operands_;
  ir::Value n_;
};

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_EPILOGUE_H_
