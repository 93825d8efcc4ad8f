// The last step of a plan: where in scratch memory each staged block and each waiting sum lies.
#ifndef INNERTILE_PLAN_SCRATCH_H_
#define INNERTILE_PLAN_SCRATCH_H_

#include <cstdint>

#include "plan/distribution.h"

namespace innertile {

struct ScratchLayout {
  // A thread's own scratch is [block of the rhs][rows of the lhs][sums].
  int64_t lhs_offset;
  int64_t sums_offset;
  int64_t thread_bytes;
  // The shared scratch is [lhs][rhs][sums of each split of K].
  int64_t shared_rhs_offset;
  int64_t split_sums_offset;
  int64_t shared_bytes;

  // The bytes from one row of sums to the next, in a thread's scratch and in a split's.
  int64_t sums_pitch;
  int64_t split_pitch;
};

ScratchLayout LayOutScratch(const Tiling& tiling, const Blocking& blocking,
                            const Distribution& distribution);

// These upper bounds hold for every smaller M too.
int64_t MostThreadScratch(const Target& target);
int64_t MostSharedScratch(const Problem& problem, int threads);  // without experts
int64_t MostQuantizedBytes(const Problem& problem);              // of A, for any format

}  // namespace innertile

#endif  // INNERTILE_PLAN_SCRATCH_H_
