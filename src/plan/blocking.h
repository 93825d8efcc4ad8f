// The second step of a plan: the cache blocks, and what is prefetched while one is multiplied.
// With the tiling it fixes the order of summation, before the thread count is looked at.
#ifndef INNERTILE_PLAN_BLOCKING_H_
#define INNERTILE_PLAN_BLOCKING_H_

#include <cstdint>
#include <functional>

#include "plan/tiling.h"

namespace innertile {

// What the kernels fetch while they multiply.
enum class Prefetching : uint8_t {
  kNothing,    // all is cached, or comes in long streams, which the hardware follows best
  kNextRows,   // of the lhs
  kNextBlock,  // of the rhs
  kJustAhead,  // the rhs that the same kernel is about to decode
};

struct Blocking {
  bool streams;  // the rhs comes from memory, in blocks that are shaped for that
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t lhs_group_rows;  // this many rows are staged or prefetched together
  Prefetching prefetching;
  // Whether C itself holds the sums between blocks of depth. If not, a block of scratch does.
  bool sums_in_out;
  // Ranges of K that different threads may sum; a last stage adds them up in order.
  int64_t depth_splits = 1;
  int64_t split_depth;
};

// The room that one thread has for a staged block of the rhs, and for sums that wait between
// blocks.
struct BlockBudget {
  int64_t rhs_bytes;
  int64_t sums_bytes;
  bool sums_may_wait_in_out;
};

BlockBudget LibraryBudget(const Tiling& tiling, const Caches& caches);

// Visits each way to cut the product into cache blocks that is worth pricing. None splits K yet.
void ForEachBlocking(const Tiling& tiling, const Target& target, const BlockBudget& budget,
                     const std::function<void(const Blocking&)>& visit);

// Splits K where threads could not otherwise share the work, and it costs one thread little.
void SplitDepth(const Tiling& tiling, double cycles, Blocking& blocking);

// The bytes of cache that each value takes, where values lie a stride apart. A stride with a large
// power of two in it leaves most sets unused.
int64_t CacheBytesEach(int64_t stride_bytes);
// The cache that a tile's lhs takes if it is read in place by columns, and otherwise 0.
int64_t CacheOfLhsColumns(const Tiling& tiling, const Blocking& blocking);

}  // namespace innertile

#endif  // INNERTILE_PLAN_BLOCKING_H_
