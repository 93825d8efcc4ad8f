// Keeps the pool's threads on different CPUs, without pinning them.
//
// In a virtual machine Linux takes a halted CPU for a busy one, so it often wakes a worker on its
// waker's CPU and leaves both there for tens of milliseconds. Beside another busy process it sees
// no reason to part them at all. Either way, two threads run at the speed of one.
#ifndef INNERTILE_RUNTIME_PLACEMENT_H_
#define INNERTILE_RUNTIME_PLACEMENT_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "platform/host.h"
#include "platform/os.h"

namespace innertile {

class Placement {
 public:
  Placement();

  // A worker calls this first, with the CPUs that it was started on. The set must stay for good.
  void Enter(int thread, const os::CpuSet& cpus);

  // Records where `thread`, which is the one that calls, runs now.
  void Note(int thread);
  void NoteAsleep(int thread);

  // Wakes a worker that sleeps on `word`, on another CPU than the caller's.
  void WakeElsewhere(int thread, const std::atomic<uint32_t>& word);

  // Moves the calling worker to a free CPU, if it shares one with another of the first `threads`.
  void KeepApart(int thread, int threads);

 private:
  struct Worker {
    int64_t id;
    const os::CpuSet* cpus;
  };

  std::array<Worker, kMostThreads> workers_ = {};
  std::array<std::atomic<int>, kMostThreads> cpus_;
  // A second ban at once would take the narrowed set for the thread's own, and restore that.
  std::array<std::atomic<bool>, kMostThreads> banned_ = {};
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_PLACEMENT_H_
