// The loops over cache blocks, on one thread:
//
//   for each block of rows, of columns, and of depth:
//     ask the rhs for its block                      it stays in L2
//     for each tile of rows:                         its lhs stays in L1
//       call a kernel, which sweeps the block's columns
#ifndef INNERTILE_RUNTIME_BLOCK_LOOP_H_
#define INNERTILE_RUNTIME_BLOCK_LOOP_H_

#include <cstddef>
#include <cstdint>

#include "runtime/matmul/linked_plan.h"

namespace innertile {

// A part of one product. The pointers are to row 0, column 0 and depth 0 of the whole, and for a
// shared operand, of its staged copy.
struct Region {
  const std::byte* lhs;
  const std::byte* rhs;
  const StoreArgs* store;
  Range rows;     // begins at a tile
  Range columns;  // begins at a tile
  Range depth;    // begins at a cache block
};

void MultiplyRegion(const LinkedPlan& plan, const Region& region, std::byte* scratch);

// The whole of a plan that has only one sweep. `args` come with their lhs, rhs and store.
void SweepOnce(const LinkedPlan& plan, MultiplyArgs& args, std::byte* scratch);

// Stores sums as they are, over what was there.
StoreArgs StoreOfSums(const LinkedPlan& plan, std::byte* sums);

// The same store, for a part that begins so many rows further down.
void MoveDown(StoreArgs& store, int64_t rows, int64_t epilogue_bytes);

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_BLOCK_LOOP_H_
