// Activations become signed bytes from -127 to 127, with one f32 scale for each block. A block that
// holds an infinity or a NaN gets NaN as its scale.
#ifndef INNERTILE_CODEGEN_QUANTIZED_QUANTIZE_H_
#define INNERTILE_CODEGEN_QUANTIZED_QUANTIZE_H_

#include "codegen/ir/ir.h"
#include "codegen/ir/vectors.h"
#include "model/kernel_key.h"

namespace innertile {

// The body of a BlockFunction.
void EmitQuantize(const Machine& machine, const QuantizeKey& key, ir::Value args);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_QUANTIZED_QUANTIZE_H_
