// One pass of an operation over rows of f32. model/row_abi.h lists the operations.
#ifndef INNERTILE_CODEGEN_ROWS_ROW_STEPS_H_
#define INNERTILE_CODEGEN_ROWS_ROW_STEPS_H_

#include "codegen/ir/vectors.h"
#include "model/kernel_key.h"

namespace innertile {

// `args` points to a RowArgs.
void EmitRowStep(const Machine& machine, const RowKey& key, ir::Value args);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_ROWS_ROW_STEPS_H_
