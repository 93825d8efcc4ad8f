// Holds an instruction to its portable model on the CPU at hand. Not every kind of matrix unit has
// run the tests, and emulators and hypervisors have their own ideas of them.
#ifndef INNERTILE_RUNTIME_SELF_CHECK_H_
#define INNERTILE_RUNTIME_SELF_CHECK_H_

#include "model/intrinsic.h"
#include "model/kernel_abi.h"
#include "platform/host.h"
#include "runtime/kernel_table.h"

namespace innertile {

// Whether the instruction and its model give the same bits for this many small products, whose sums
// round if they are floats.
bool AgreesWithModel(const Intrinsic& intrinsic, StepFunction* step, int products);

// Takes from the host each matrix unit that disagrees, or that this build has no kernels for.
void DropFaultyMatrixUnits(const KernelTable& kernels, Host& host);

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_SELF_CHECK_H_
