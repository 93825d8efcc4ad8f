// A relayout pads, converts, interleaves and transposes in one vector pass. It walks the packed
// side, whose shape is static, so no index is ever divided.
#ifndef INNERTILE_CODEGEN_RELAYOUT_H_
#define INNERTILE_CODEGEN_RELAYOUT_H_

#include "codegen/ir.h"
#include "codegen/vectors.h"
#include "model/kernel_key.h"

namespace innertile {

// The body of a RelayoutFunction.
void EmitRelayout(const Machine& machine, const RelayoutKey& key, ir::Value args);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_RELAYOUT_H_
