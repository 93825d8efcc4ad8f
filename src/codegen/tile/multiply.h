// The catalogue's dense multiply kernels, and the functions that run an intrinsic by itself.
#ifndef INNERTILE_CODEGEN_TILE_MULTIPLY_H_
#define INNERTILE_CODEGEN_TILE_MULTIPLY_H_

#include "codegen/ir/ir.h"
#include "codegen/ir/vectors.h"
#include "model/kernel_key.h"

namespace innertile {

// The body of a MultiplyFunction.
void EmitMultiply(const Machine& machine, const MultiplyKey& key, ir::Value args);

// The body of a PeakFunction.
void EmitPeak(const Machine& machine, const PeakKey& key, ir::Value iterations);

// The body of a StepFunction.
void EmitStep(const Machine& machine, const StepKey& key, ir::Value vectors);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_TILE_MULTIPLY_H_
