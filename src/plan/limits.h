// Bounds on scratch memory. Every plan keeps to them, whatever the size of the problem.
#ifndef INNERTILE_PLAN_LIMITS_H_
#define INNERTILE_PLAN_LIMITS_H_

#include <cstdint>

#include "model/arithmetic.h"

namespace innertile {

// For each thread.
inline constexpr int64_t kMostSumsBytes = kMiB;
inline constexpr int64_t kMostLhsBytes = 320 * kKiB;
inline constexpr int64_t kDeepestDotBytes = 32 * kKiB;

// For all threads together.
inline constexpr int64_t kMostSplitBytes = 4 * kMiB;
inline constexpr int64_t kMostDepthSplits = 32;
// Of plain operands that more than two threads pack together. Beyond it, each packs its own blocks.
inline constexpr int64_t kMostSharedOperandBytes = 96 * kMiB;

}  // namespace innertile

#endif  // INNERTILE_PLAN_LIMITS_H_
