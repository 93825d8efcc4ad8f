// The loops over cache blocks, on one thread:
//
//   for each block of rows, of columns, and of depth:
//     pack the rhs block, if the plan says so        it stays in L2
//     for each tile of rows:                         its lhs stays in L1
//       call a kernel, which sweeps the block's columns
#ifndef INNERTILE_RUNTIME_BLOCK_LOOP_H_
#define INNERTILE_RUNTIME_BLOCK_LOOP_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "runtime/routine.h"

namespace innertile {

inline Range BlockFrom(int64_t begin, int64_t size, int64_t end) {
  return {begin, std::min(begin + size, end)};
}

// A part of one product. The pointers are to row 0, column 0 and depth 0 of the whole.
struct Region {
  const std::byte* lhs;  // the packed rows, if they are shared
  const std::byte* rhs;  // likewise the packed panels
  const StoreArgs* store;
  Range rows;
  Range columns;  // begins at a tile
  Range depth;    // begins at a depth block
};

void MultiplyRegion(const Routine& routine, const Region& region, std::byte* scratch);

// The whole of a routine that has only one sweep. `args` come with their lhs, rhs and store.
void SweepOnce(const Routine& routine, Routine::Stretch stretch, MultiplyArgs& args);

// Stores sums as they are, over what was there.
StoreArgs StoreOfSums(const Routine& routine, std::byte* sums, int64_t row_stride);

// The same store, for a part that begins so many rows further down.
void MoveDown(StoreArgs& store, int64_t rows, int64_t epilogue_bytes);

// Converts rows of the lhs into the form that `routine.pack_lhs` makes.
void PackLhsRows(const Routine& routine, const std::byte* first, int64_t rows, int64_t depth,
                 std::byte* packed, int64_t pitch);

// Packs part of a plain rhs into panels that are `pitch` apart.
void PackRhsPanels(const Routine& routine, const std::byte* first, int64_t depth, int64_t columns,
                   std::byte* packed, int64_t pitch);

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_BLOCK_LOOP_H_
