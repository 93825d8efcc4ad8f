// Activation functions on f32 and f64 vectors, accurate to a few units in the last place of the
// larger of input and result. NaN stays NaN.
#ifndef INNERTILE_CODEGEN_EPILOGUE_ACTIVATION_H_
#define INNERTILE_CODEGEN_EPILOGUE_ACTIVATION_H_

#include "codegen/ir/ir.h"
#include "codegen/ir/vectors.h"
#include "model/kernel_abi.h"

namespace innertile {

// Integers take kRelu only.
ir::Value Activate(const Machine& machine, Activation activation, ir::Value x);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_EPILOGUE_ACTIVATION_H_
