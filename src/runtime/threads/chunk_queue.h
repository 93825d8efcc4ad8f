// Work is a list of chunks and an atomic counter. A thread only ever waits for a chunk that another
// has claimed, never for a thread to arrive.
#ifndef INNERTILE_RUNTIME_THREADS_CHUNK_QUEUE_H_
#define INNERTILE_RUNTIME_THREADS_CHUNK_QUEUE_H_

#include <atomic>
#include <cstdint>

#include "model/arithmetic.h"

namespace innertile {

class Work {
 public:
  [[nodiscard]] virtual int Chunks() const = 0;
  // How many chunks, from the first on, must be done before this one starts.
  [[nodiscard]] virtual int Prerequisites(int /*chunk*/) const { return 0; }
  // No two threads have the same `thread`, which is below the count that the queue was opened for.
  virtual void Run(int chunk, int thread) = 0;

 protected:
  Work() = default;
  Work(const Work&) = default;
  Work& operator=(const Work&) = default;
  ~Work() = default;
};

class ChunkQueue {
 public:
  // The chunks will run in the floating-point mode of the thread that calls this.
  void Open(Work& work, int threads);

  [[nodiscard]] bool HasChunkFor(int thread) const { return CanClaim(state_.load(), thread); }

  // Runs a chunk, if one is left to claim. A thread may call this at any time, even while the
  // queue is being opened anew: it looks at the work only while it holds one of its chunks.
  bool RunOne(int thread);
  void Drain(int thread);

  // This serves threads that have no number: the first to come take those that there are.
  void DrainAsGuest() { Drain(guests_.fetch_add(1)); }

  void WaitUntilDone(int chunks);

 private:
  // [generation: 20 bits][threads: 12][unclaimed chunks: 32]
  static uint32_t Unclaimed(uint64_t state) { return static_cast<uint32_t>(state); }
  static bool CanClaim(uint64_t state, int thread) {
    return Unclaimed(state) > 0 && thread < static_cast<int>(state >> 32 & 0xfff);
  }

  void RunClaimed(uint32_t unclaimed, int thread);

  // Each counter that every thread changes has a cache line to itself, and what they only read has
  // another. Otherwise a claim would take the line from the thread that claimed just before.
  alignas(kCacheLine) std::atomic<uint64_t> state_ = 0;
  alignas(kCacheLine) std::atomic<uint32_t> done_ = 0;
  alignas(kCacheLine) std::atomic<int> guests_ = 0;
  alignas(kCacheLine) Work* work_ = nullptr;
  uint32_t float_mode_ = 0;
  std::atomic<int> sleepers_ = 0;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_THREADS_CHUNK_QUEUE_H_
