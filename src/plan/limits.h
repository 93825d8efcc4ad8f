// Bounds on scratch memory. Every plan keeps to them, whatever the size of the problem.
#ifndef INNERTILE_PLAN_LIMITS_H_
#define INNERTILE_PLAN_LIMITS_H_

#include <algorithm>
#include <cstdint>

#include "model/arithmetic.h"
#include "model/element.h"

namespace innertile {

// These bound what each thread has for itself.
inline constexpr int64_t kMostSumsBytes = kMiB;
inline constexpr int64_t kMostLhsBytes = 320 * kKiB;
inline constexpr int64_t kDeepestDotBytes = 32 * kKiB;
// The rows that are gathered for one expert take at most this, unless a single row takes more.
inline constexpr int64_t kMostGatheredBytes = 2 * kMiB;

// These bound what all threads have together.
inline constexpr int64_t kMostSplitBytes = 4 * kMiB;
inline constexpr int64_t kMostDepthSplits = 32;

// The most bytes of plain operands that the threads stage together. Beyond it, each stages its own
// cache blocks.
inline int64_t MostSharedOperands(int64_t rows, int64_t columns, int64_t depth, Element acc,
                                  int threads) {
  // No staged value is wider than a sum. The rest is room for padding.
  const double bytes = 1.125 * (Real(rows) + Real(columns) + 64) * (Real(depth) + 64) * Bytes(acc);
  return static_cast<int64_t>(std::min(bytes, Real(std::min(4 * kMiB * (threads - 1), 96 * kMiB))));
}

}  // namespace innertile

#endif  // INNERTILE_PLAN_LIMITS_H_
