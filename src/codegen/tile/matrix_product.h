// One tile of sums on a matrix unit: a loop over K, which leaves the sums in a buffer. A consumer
// takes them from there a row at a time. The catalogue's kernels and compiled problems both get
// theirs here.
//
// An instruction takes many steps at once, and the depth may end within one. That last turn reads
// copies of both operands, padded with zeros, so no layout has to know of it.
#ifndef INNERTILE_CODEGEN_TILE_MATRIX_PRODUCT_H_
#define INNERTILE_CODEGEN_TILE_MATRIX_PRODUCT_H_

#include <functional>

#include "codegen/tile/matrix_registers.h"
#include "codegen/tile/tile_product.h"
#include "model/arithmetic.h"

namespace innertile {

class MatrixProduct {
 public:
  // Configures the registers for the key's tile. Only `rows` of its rows are real, but more than
  // would fit a tile that is one register shorter.
  MatrixProduct(const Machine& machine, const MultiplyKey& key, const PanelLayout& layout,
                ir::Value rows);

  // Call this before the first tile with this lhs and depth.
  void StartRows(const TileOperands& operands) const;

  // The vector unit is idle meanwhile, so `each_turn` may give it other work, such as on the rows
  // of the tile before. Those last until `before_storing` returns.
  void Sum(const TileOperands& operands, int vectors, const ir::Body& each_turn,
           const ir::Body& before_storing) const;

  [[nodiscard]] ir::Value Turns(ir::Value depth) const { return depth >> Log2(intrinsic_.Depth()); }
  [[nodiscard]] ir::Value sums() const { return sums_; }
  [[nodiscard]] int SumsRowBytes() const { return vectors_ * registers_.RowBytes(); }
  [[nodiscard]] Tile Row(ir::Value row, int vectors) const;

  void GiveBack() const { registers_.GiveBack(); }

 private:
  // Registers are numbered [accumulators, row by row][lhs][rhs].
  [[nodiscard]] int SumsRegister(int down, int vector) const { return down * vectors_ + vector; }
  [[nodiscard]] int LhsRegister(int down) const { return height_ * vectors_ + down; }
  [[nodiscard]] int RhsRegister(int vector) const { return LhsRegister(height_) + vector; }
  [[nodiscard]] ir::Values RowsOfRegisters() const;

  [[nodiscard]] ir::Value TailDepth(ir::Value depth) const {
    return depth & (intrinsic_.Depth() - 1);
  }
  void CopyRhsTail(const TileOperands& operands, int vectors) const;
  [[nodiscard]] ir::Value VectorOffset(const TileOperands& operands, int vector) const;
  void Turn(ir::Value lhs, ir::Value lhs_stride, const ir::Values& rhs, ir::Value rhs_stride) const;

  const Machine& machine_;
  const Intrinsic& intrinsic_;
  PanelLayout layout_;
  int height_;  // in registers
  int vectors_;
  ir::Value rows_;
  MatrixRegisters registers_;
  ir::Value sums_;
  ir::Value lhs_tail_;
  ir::Value rhs_tail_;
};

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_TILE_MATRIX_PRODUCT_H_
