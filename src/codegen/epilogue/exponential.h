// The exponential of f32 vectors, and functions that are made of it. NaN stays NaN.
//
// An exponential below 2^-86 counts as zero. As a weight or a decay it cannot change a sum, and its
// products could be denormal, which is slow.
#ifndef INNERTILE_CODEGEN_EPILOGUE_EXPONENTIAL_H_
#define INNERTILE_CODEGEN_EPILOGUE_EXPONENTIAL_H_

#include "codegen/ir/vectors.h"

namespace innertile {

// The relative error is below 3e-7 near 0, and exp(0) is exactly 1.
ir::Value Exp(const Machine& machine, ir::Value x);
ir::Value ExpOfNonPositive(const Machine& machine, ir::Value x);  // it saves an instruction

ir::Value TanhTimes(const Machine& machine, ir::Value x, ir::Value factor);
ir::Value Softplus(const Machine& machine, ir::Value x);  // log(1 + exp(x))

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_EPILOGUE_EXPONENTIAL_H_
