// What an intrinsic does, bit for bit, in plain IR that any CPU runs.
#ifndef INNERTILE_CODEGEN_TILE_PORTABLE_MODEL_H_
#define INNERTILE_CODEGEN_TILE_PORTABLE_MODEL_H_

#include "codegen/ir/ir.h"
#include "codegen/ir/vectors.h"
#include "model/intrinsic.h"

namespace innertile {

ir::Value RunModel(const Machine& machine, const Intrinsic& intrinsic, ir::Value acc, ir::Value lhs,
                   ir::Value rhs);

// Computes one row of a matrix unit's instruction. `lhs` and `rhs` point to that row's values and
// to the steps of the rhs, which have no gaps.
ir::Value RunMatrixModel(const Machine& machine, const Intrinsic& intrinsic, ir::Value acc,
                         ir::Value lhs, ir::Value rhs);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_TILE_PORTABLE_MODEL_H_
