// The process's worker threads. The pool is never destroyed, so a worker that wakes late, or is
// still asleep at exit, touches only memory that is still there.
#ifndef INNERTILE_RUNTIME_POOL_H_
#define INNERTILE_RUNTIME_POOL_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "platform/host.h"
#include "runtime/threads/chunk_queue.h"
#include "runtime/threads/placement.h"

namespace innertile {

class Pool {
 public:
  explicit Pool(bool has_deep_stacks) : has_deep_stacks_(has_deep_stacks) {}

  // The first call that needs deep stacks replaces a pool without them, whose workers sleep on.
  static Pool* TryAcquire(bool needs_deep_stacks);
  void Release() { taken_.store(false, std::memory_order_release); }

  // Gives how many threads there are now, up to `threads`. The caller counts as one.
  int Grow(int threads, int cores);

  // Returns when the chunks are done, whether or not every worker woke.
  // Brief work wakes nobody, unless it comes in a burst.
  void Run(Work& work, int threads, bool is_brief);

 private:
  bool InBurst();
  void Serve(int thread);
  void WakeChildren(int thread);

  ChunkQueue queue_;
  // Callers write these in every call, so they are off the lines that spinning workers read.
  alignas(kCacheLine) std::atomic<bool> taken_ = false;
  int threads_ = 1;
  int64_t last_unaided_ = 0;
  alignas(kCacheLine) std::atomic<int> cores_ = 1;
  const bool has_deep_stacks_;
  std::atomic<int> seated_ = 1;  // the threads of the present call that can have a core each
  alignas(kCacheLine) std::array<std::atomic<uint32_t>, kMostThreads> asleep_ = {};
  std::array<int64_t, kMostThreads> thread_ids_ = {};
  Placement placement_;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_POOL_H_
