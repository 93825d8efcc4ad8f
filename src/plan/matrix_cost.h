// What a matrix unit's kernels cost. They multiply faster than L2 can feed them, so a turn is
// priced by the bytes that it loads as well as by its instructions.
#ifndef INNERTILE_PLAN_MATRIX_COST_H_
#define INNERTILE_PLAN_MATRIX_COST_H_

#include "plan/blocking.h"

namespace innertile {

// The cycles that one matrix of a batch takes, with the operands in L2.
double MatrixCycles(const Tiling& tiling, const Blocking& blocking, const Target& target);

}  // namespace innertile

#endif  // INNERTILE_PLAN_MATRIX_COST_H_
