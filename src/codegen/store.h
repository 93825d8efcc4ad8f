// From sums to C. A whole tile that needs only alpha and beta goes straight from its registers.
// Anything else passes through a tile-sized stack buffer to a finish kernel, which all multiply
// kernels share. Both do the same arithmetic, so the bits do not depend on which one ran.
#ifndef INNERTILE_CODEGEN_STORE_H_
#define INNERTILE_CODEGEN_STORE_H_

#include <vector>

#include "codegen/ir.h"
#include "codegen/vectors.h"
#include "model/kernel_key.h"

namespace innertile {

using Tile = std::vector<ir::Values>;  // [row][vector]

// Row after row, with no gaps.
void SpillTile(const Tile& tile, ir::Value buffer);

// `store` points to StoreArgs. The tile's first `columns` columns are real, or all if that is more.
void StoreTile(const Machine& machine, const Tile& tile, ir::Value store, ir::Value first_column,
               ir::Value columns);

// Starts loading the part of C that such a tile will reach.
void PrefetchTile(int rows, int row_bytes, int element_bytes, ir::Value store,
                  ir::Value first_column);

// The body of a FinishFunction.
void EmitFinish(const Machine& machine, const FinishKey& key, const ir::Values& arguments);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_STORE_H_
