// Kernels for block formats: integer runs of the intrinsic, scaled into floating-point totals.
// Every row count, and both decoded and expanded weights, take the same steps in the same order,
// so a row's bits do not depend on which kernel served it.
#ifndef INNERTILE_CODEGEN_QUANTIZED_BLOCK_MULTIPLY_H_
#define INNERTILE_CODEGEN_QUANTIZED_BLOCK_MULTIPLY_H_

#include "codegen/ir/ir.h"
#include "codegen/ir/vectors.h"
#include "model/kernel_key.h"

namespace innertile {

// The body of a MultiplyFunction.
void EmitBlockMultiply(const Machine& machine, const BlockMultiplyKey& key, ir::Value args);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_QUANTIZED_BLOCK_MULTIPLY_H_
