// The body of a compiled problem. Its loops are those of runtime/matmul/block_loop.h:
//
//   for each block of rows, of columns, and of depth:
//     pack the rhs block
//     for each tile of rows: pack its lhs; for each tile of columns: multiply
//
// Between depth blocks the sums wait in a buffer just as the registers hold them, so C is visited,
// and a swizzle undone, only once.
#ifndef INNERTILE_CODEGEN_COMPILED_COMPILED_LOOPS_H_
#define INNERTILE_CODEGEN_COMPILED_COMPILED_LOOPS_H_

#include "codegen/ir/vectors.h"
#include "plan/compiled_plan.h"

namespace innertile {

// `arguments` are a PartFunction's, or without the last, a WholeFunction's.
void EmitCompiledLoops(const Machine& machine, const CompiledPlan& plan,
                       const ir::Values& arguments);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_COMPILED_COMPILED_LOOPS_H_
