// Tells a kernel what to fetch while it multiplies, at a pace that ends when it does.
#ifndef INNERTILE_RUNTIME_OPERANDS_PREFETCH_H_
#define INNERTILE_RUNTIME_OPERANDS_PREFETCH_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "model/arithmetic.h"
#include "model/kernel_abi.h"

namespace innertile {

// Equally spaced runs of bytes.
struct Runs {
  const std::byte* first;
  int64_t count;
  int64_t bytes;
  int64_t stride;
};

inline constexpr int64_t kNoLaps = INT64_MAX;

inline PrefetchArgs SpreadOver(const Runs& runs, int64_t turns) {
  turns = std::max<int64_t>(turns, 1);
  // A few runs arrive fastest side by side; the hardware cannot follow many.
  constexpr int64_t kMostSideBySide = 8;
  if (runs.count <= kMostSideBySide) {
    const int64_t bytes = CeilDiv(runs.bytes * runs.count, turns);
    if (runs.count == 1) return {runs.first, kNoLaps, bytes, bytes};
    const int64_t ticks = runs.count * kTicksPerTurn;
    return {runs.first, ticks - 1, bytes, runs.stride, ticks, bytes - runs.count * runs.stride};
  }
  const int64_t lap = std::max<int64_t>(turns / runs.count, 1);
  const int64_t bytes = CeilDiv(runs.bytes, lap);
  const int64_t ticks = lap * kTicksPerTurn;
  return {runs.first, ticks - 1, bytes, bytes, ticks, runs.stride - lap * bytes};
}

inline PrefetchArgs NoPrefetch(const void* anywhere) {
  return {static_cast<const std::byte*>(anywhere), kNoLaps};
}

// A prefetch waits for its page's translation. Asked for together, the translations overlap.
inline void TouchRuns(const Runs& runs) {
  for (int64_t run = 0; run < runs.count; ++run) {
    __builtin_prefetch(runs.first + run * runs.stride, 0, 2);
    __builtin_prefetch(runs.first + run * runs.stride + runs.bytes - kCacheLine - 1, 0, 2);
  }
}

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_OPERANDS_PREFETCH_H_
