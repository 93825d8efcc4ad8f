// A relayout pads, converts, interleaves and transposes in one vector pass. It walks the packed
// side, whose shape is static, so no index is ever divided.
#ifndef INNERTILE_CODEGEN_TILE_RELAYOUT_H_
#define INNERTILE_CODEGEN_TILE_RELAYOUT_H_

#include "codegen/ir/ir.h"
#include "codegen/ir/vectors.h"
#include "model/kernel_key.h"

namespace innertile {

// These are the fields of RelayoutArgs, as IR values. Constants among them are built into the code.
struct RelayoutOperands {
  ir::Value source;
  ir::Value source_width_stride;
  ir::Value source_depth_stride;
  ir::Value packed;
  ir::Value step_stride;
  ir::Value panel_stride;
  ir::Value width;
  ir::Value depth;
  ir::Value prefetch;  // may be absent
};

void EmitRelayout(const Machine& machine, const RelayoutKey& key, const RelayoutOperands& operands);

// The body of a RelayoutFunction.
void EmitRelayout(const Machine& machine, const RelayoutKey& key, ir::Value args);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_TILE_RELAYOUT_H_
