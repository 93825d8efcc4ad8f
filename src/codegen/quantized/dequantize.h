// Turns a format's description into the code that makes f32 of its blocks. Here the lanes of a
// vector are the values of one block, which is how attention needs a quantized V.
#ifndef INNERTILE_CODEGEN_QUANTIZED_DEQUANTIZE_H_
#define INNERTILE_CODEGEN_QUANTIZED_DEQUANTIZE_H_

#include "codegen/ir/vectors.h"
#include "model/kernel_key.h"

namespace innertile {

// `args` points to RelayoutArgs.
void EmitDequantize(const Machine& machine, const DequantizeKey& key, ir::Value args);

// `args` points to MultiplyArgs. The sums have the bits that dequantized panels give.
void EmitDequantizingMultiply(const Machine& machine, const DequantizingMultiplyKey& key,
                              ir::Value args);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_QUANTIZED_DEQUANTIZE_H_
