// The running softmax between attention's two products. Lanes are keys, and each row is handled by
// itself, so its bits cannot depend on the other rows.
#ifndef INNERTILE_CODEGEN_ATTENTION_SOFTMAX_H_
#define INNERTILE_CODEGEN_ATTENTION_SOFTMAX_H_

#include "codegen/ir/vectors.h"
#include "model/kernel_key.h"

namespace innertile {

// `args` points to SoftmaxArgs.
void EmitSoftmax(const Machine& machine, const SoftmaxKey& key, ir::Value args);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_ATTENTION_SOFTMAX_H_
