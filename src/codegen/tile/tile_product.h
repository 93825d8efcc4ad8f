// One tile of sums: accumulators in registers, and a loop over K. The catalogue's kernels and
// compiled problems both get theirs here.
#ifndef INNERTILE_CODEGEN_TILE_TILE_PRODUCT_H_
#define INNERTILE_CODEGEN_TILE_TILE_PRODUCT_H_

#include <string>

#include "codegen/ir/vectors.h"
#include "codegen/tile/consumer.h"
#include "model/kernel_key.h"

namespace innertile {

// These rows are brought into L2 while a tile is multiplied, `turn_bytes` of each in a turn.
struct UpcomingRows {
  ir::Value first;
  ir::Value stride;
  int count = 0;
  int64_t turn_bytes = 0;
};

// These are the fields of MultiplyArgs, as IR values. Constants among them are built into the code.
struct TileOperands {
  ir::Value lhs;
  ir::Value lhs_row_stride;   // with a swizzle, from one intrinsic's rows to the next's
  ir::Value lhs_step_stride;  // if the key has the lhs by columns
  ir::Value rhs;
  ir::Value rhs_step_stride;
  ir::Value rhs_panel_stride;
  ir::Value depth;
  ir::Value columns;           // that are left; read for dot products
  ir::Value row_starts;        // if the key unbiases
  ir::Value prefetching_args;  // the MultiplyArgs, if there are any
  ir::Value last_lanes;        // of the last vector, where the rest may not be read
  UpcomingRows upcoming;
  std::string ukernel;
};

// The rhs arrives as B ± 128. Starting each row at ∓128 * sum(its lhs) takes that out again.
ir::Value RowStartsForBias(const Machine& machine, const MultiplyKey& key,
                           const TileOperands& operands);

// Gives the sums in the order that the intrinsic leaves them.
Tile TileProduct(const Machine& machine, const MultiplyKey& key, const PanelLayout& layout,
                 const TileOperands& operands);

// Puts sums from that order into rows of C.
Tile Unswizzle(const Intrinsic& intrinsic, const Tile& sums);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_TILE_TILE_PRODUCT_H_
