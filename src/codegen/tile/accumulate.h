// One step of an intrinsic: the instruction from its table row, or its portable model.
#ifndef INNERTILE_CODEGEN_TILE_ACCUMULATE_H_
#define INNERTILE_CODEGEN_TILE_ACCUMULATE_H_

#include "codegen/ir/ir.h"
#include "codegen/ir/vectors.h"
#include "model/intrinsic.h"

namespace innertile {

ir::Type AccumulatorType(const Intrinsic& intrinsic);
ir::Type LhsType(const Intrinsic& intrinsic);
ir::Type RhsType(const Intrinsic& intrinsic);

// `lhs` and `rhs` are whole vectors, of any type with the right number of bits.
ir::Value Accumulate(const Machine& machine, const Intrinsic& intrinsic, ir::Value acc,
                     ir::Value lhs, ir::Value rhs);

// Arranges a vector for each row as an accumulator holds them. The intrinsic must need no views. A
// single vector serves for all rows.
ir::Value InAccumulatorOrder(const Intrinsic& intrinsic, const ir::Values& rows);

// Loads one lane's worth of memory into every lane, by a splat that x86 can fold into its user.
ir::Value Broadcast(ir::Type vector, ir::Value address);

// Keeps a value in one register, so that LLVM neither regroups sums nor repeats its load.
ir::Value Pin(const Machine& machine, ir::Value vector);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_TILE_ACCUMULATE_H_
