// Repacking a block format is a transpose, so that each lane holds one column, and a permutation of
// each lane's bits. Nothing is rounded, and the inverse runs the same two steps backward.
#ifndef INNERTILE_CODEGEN_QUANTIZED_REPACK_H_
#define INNERTILE_CODEGEN_QUANTIZED_REPACK_H_

#include "codegen/ir/ir.h"
#include "codegen/ir/vectors.h"
#include "model/kernel_key.h"

namespace innertile {

// The body of a BlockFunction.
void EmitRepack(const Machine& machine, const RepackKey& key, ir::Value args);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_QUANTIZED_REPACK_H_
