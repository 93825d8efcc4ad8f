// The process's worker threads. They end soon after the last thread that has called on them, since
// they must not keep a process alive. The pool itself is never destroyed, so a worker that wakes
// late, or is still asleep at exit, touches only memory that is still there.
#ifndef INNERTILE_RUNTIME_POOL_H_
#define INNERTILE_RUNTIME_POOL_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <forward_list>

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
  class Caller;
  enum WorkerState : uint32_t { kAbsent, kAwake, kAsleep };

  bool InBurst();
  void Serve(int thread, const os::CpuSet& cpus);
  bool SleepOrEnd(int thread);
  bool Rouse(int thread);
  void WakeChildren(int thread);

  ChunkQueue queue_;
  // Callers write these in every call, so they are off the lines that spinning workers read.
  alignas(kCacheLine) std::atomic<bool> taken_ = false;
  int threads_ = 1;  // below this, all were there when last looked at
  int64_t last_unaided_ = 0;
  alignas(kCacheLine) std::atomic<int> cores_ = 1;
  const bool has_deep_stacks_;
  std::atomic<int> seated_ = 1;   // the threads of the present call that can have a core each
  std::atomic<int> callers_ = 0;  // the living threads that have used the pool
  std::atomic<bool> has_lost_workers_ = false;
  alignas(kCacheLine) std::array<std::atomic<uint32_t>, kMostThreads> states_ = {};
  std::forward_list<os::CpuSet> cpu_sets_;  // that workers were started on, the latest first
  Placement placement_;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_POOL_H_
