// The loops over cache blocks, on one thread:
//
//   for each block of rows, of columns, and of depth:
//     ask the rhs for its block                      it stays in L2
//     for each tile of rows:                         its lhs stays in L1
//       sweep the columns of the block that the output wants there
#ifndef INNERTILE_RUNTIME_MATMUL_BLOCK_LOOP_H_
#define INNERTILE_RUNTIME_MATMUL_BLOCK_LOOP_H_

#include <cstddef>
#include <cstdint>

#include "runtime/matmul/linked_plan.h"

namespace innertile {

// A part of one product. The pointers are to row 0, column 0 and depth 0 of the whole, and for a
// shared operand, of its staged copy.
struct Region {
  const std::byte* lhs;
  const std::byte* rhs;
  const StoreArgs* store;  // into C, or where K is split, into that split's sums
  Range rows;              // begins at a tile
  Range columns;           // begins at a tile
  Range depth;             // begins at a cache block
};

void MultiplyRegion(const LinkedPlan& plan, const Region& region, std::byte* scratch);

// Computes the whole of a plan that has one block and one stretch; see LinkedPlan::Shortcut.
void MultiplyOneStretch(const LinkedPlan& plan, MultiplyArgs& args, std::byte* scratch);

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_MATMUL_BLOCK_LOOP_H_
