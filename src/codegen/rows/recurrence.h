// Linear attention's kernel. The rows of a state are independent, so lanes run along the depth, and
// one pass over a few rows does all of a token's work:
//
//   decay  ->  add u·kᵀ  ->  store  ->  read out by q  ->  recall by the next token's k
//
// A call's first token recalls in a pass of its own, which adds in the same order. So no bit
// depends on where calls begin.
#ifndef INNERTILE_CODEGEN_ROWS_RECURRENCE_H_
#define INNERTILE_CODEGEN_ROWS_RECURRENCE_H_

#include "codegen/ir/vectors.h"
#include "model/kernel_key.h"

namespace innertile {

// `args` points to a RecurrenceArgs.
void EmitRecurrence(const Machine& machine, const RecurrenceKey& key, ir::Value args);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_ROWS_RECURRENCE_H_
