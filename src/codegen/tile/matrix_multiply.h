// The catalogue's kernels for a matrix unit, and the functions that run its instruction by itself.
#ifndef INNERTILE_CODEGEN_TILE_MATRIX_MULTIPLY_H_
#define INNERTILE_CODEGEN_TILE_MATRIX_MULTIPLY_H_

#include "codegen/ir/ir.h"
#include "codegen/ir/vectors.h"
#include "model/kernel_key.h"

namespace innertile {

// These emit the bodies of a MultiplyFunction, a PeakFunction and a StepFunction.
void EmitMatrixMultiply(const Machine& machine, const MultiplyKey& key, ir::Value args);
void EmitMatrixPeak(const Machine& machine, const PeakKey& key, ir::Value iterations);
void EmitMatrixStep(const Machine& machine, const StepKey& key, ir::Value vectors);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_TILE_MATRIX_MULTIPLY_H_
