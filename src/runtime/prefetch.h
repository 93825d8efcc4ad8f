// Tells a kernel what to fetch while it multiplies, at a pace that ends when it does.
#ifndef INNERTILE_RUNTIME_PREFETCH_H_
#define INNERTILE_RUNTIME_PREFETCH_H_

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

inline PrefetchArgs SpreadOver(const Runs& runs, int64_t turns) {
  turns = std::max<int64_t>(turns, 1);
  // A few runs arrive fastest side by side; the hardware cannot follow many.
  constexpr int64_t kMostSideBySide = 8;
  if (runs.count <= kMostSideBySide) {
    const int64_t bytes = CeilDiv(runs.bytes * runs.count, turns);
    if (runs.count == 1) return {.next = runs.first, .bytes = bytes, .hop = bytes};
    return {runs.first,  runs.count, bytes,
            runs.stride, runs.count, bytes - runs.count * runs.stride};
  }
  const int64_t lap = std::max<int64_t>(turns / runs.count, 1);
  const int64_t bytes = CeilDiv(runs.bytes, lap);
  return {runs.first, lap, bytes, bytes, lap, runs.stride - lap * bytes};
}

inline PrefetchArgs NoPrefetch(const void* anywhere) {
  return {.next = static_cast<const std::byte*>(anywhere)};
}

// A prefetch waits for its page's translation. Asked for together, the translations overlap.
inline void TouchRuns(const Runs& runs) {
  for (int64_t run = 0; run < runs.count; ++run) {
    __builtin_prefetch(runs.first + run * runs.stride, 0, 2);
    __builtin_prefetch(runs.first + run * runs.stride + runs.bytes - kCacheLine - 1, 0, 2);
  }
}

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_PREFETCH_H_
