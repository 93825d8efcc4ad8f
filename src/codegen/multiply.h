// The catalogue's dense multiply kernels, and the loops that measure an intrinsic's peak.
#ifndef INNERTILE_CODEGEN_MULTIPLY_H_
#define INNERTILE_CODEGEN_MULTIPLY_H_

#include "codegen/ir.h"
#include "codegen/vectors.h"
#include "model/kernel_key.h"

namespace innertile {

// The body of a MultiplyFunction.
void EmitMultiply(const Machine& machine, const MultiplyKey& key, ir::Value args);

// The body of a PeakFunction.
void EmitPeak(const Machine& machine, const PeakKey& key, ir::Value iterations);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_MULTIPLY_H_
