// A tiny complex product or triangle is computed one sum at a time, straight from its operands.
#ifndef INNERTILE_RUNTIME_MATMUL_SCALAR_LOOP_H_
#define INNERTILE_RUNTIME_MATMUL_SCALAR_LOOP_H_

#include "runtime/matmul/linked_plan.h"

namespace innertile {

// The type is f32, f64, c64 or c128.
decltype(LinkedPlan::Shortcut::multiply) ScalarLoopFor(Element type);

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_MATMUL_SCALAR_LOOP_H_
