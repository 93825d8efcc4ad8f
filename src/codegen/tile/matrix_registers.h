// A matrix unit's registers, and the instructions on them: AMX's, or their portable models, whose
// registers are buffers. This is the only file that knows AMX's loads, stores and configuration.
//
// Generated code configures the registers on entry and gives them back before it returns. So any
// thread may run it, and the driver knows nothing of them.
#ifndef INNERTILE_CODEGEN_TILE_MATRIX_REGISTERS_H_
#define INNERTILE_CODEGEN_TILE_MATRIX_REGISTERS_H_

#include <cstdint>

#include "codegen/ir/ir.h"
#include "codegen/ir/vectors.h"
#include "model/intrinsic.h"

namespace innertile {

class MatrixRegisters {
 public:
  // Register i gets rows[i] rows, from 1 to the unit's. No instruction touches memory beyond those.
  MatrixRegisters(const Machine& machine, const Intrinsic& intrinsic, ir::Values rows);

  // What is loaded for one use passes L1 by, and so leaves the other operand there.
  enum class Reads : uint8_t { kOnce, kAgain };
  void Load(int number, ir::Value first_row, ir::Value stride, Reads reads) const;
  void Store(int number, ir::Value first_row, ir::Value stride) const;
  void Zero(int number) const;
  void Multiply(int acc, int lhs, int rhs) const;

  // Puts back the configuration that the thread came with, or releases the unit if it had none.
  // ggml configures each of its threads once, and would fault after a plain release.
  void GiveBack() const;

  [[nodiscard]] int RowBytes() const { return intrinsic_.VectorBytes(); }

 private:
  [[nodiscard]] ir::Value Modelled(int number) const;
  void CopyRows(int number, ir::Value from, ir::Value from_stride, ir::Value to,
                ir::Value to_stride) const;

  const Machine& machine_;
  const Intrinsic& intrinsic_;
  ir::Values rows_;
  ir::Value memory_;  // the thread's earlier configuration, or the model's registers
};

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_TILE_MATRIX_REGISTERS_H_
