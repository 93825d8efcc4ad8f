// The kernels that do what a multiply kernel leaves undone of its epilogue. All multiply kernels
// share them, which keeps the epilogue out of the kernel keys.
#ifndef INNERTILE_CODEGEN_EPILOGUE_FINISH_H_
#define INNERTILE_CODEGEN_EPILOGUE_FINISH_H_

#include "codegen/ir/vectors.h"
#include "model/kernel_key.h"

namespace innertile {

// A finish kernel is fastest on multiples of this many rows.
inline constexpr int kRowsFinishedTogether = 4;

// The body of a FinishFunction.
void EmitFinish(const Machine& machine, const FinishKey& key, const ir::Values& arguments);

// The body of an ActivateFunction.
void EmitActivate(const Machine& machine, const ActivateKey& key, const ir::Values& arguments);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_EPILOGUE_FINISH_H_
