#include "runtime/threads/chunk_queue.h"

#include "platform/cpu.h"
#include "platform/os.h"
#include "platform/spin.h"

namespace innertile {
namespace {

// A chunk that takes longer may belong to a descheduled thread, which could use this core.
constexpr int64_t kSpinNanoseconds = 100'000;

}  // namespace

void ChunkQueue::Open(Work& work, int threads) {
  // From call to call these seldom change, and then their line stays in every thread's cache.
  if (work_ != &work) work_ = &work;
  if (const uint32_t mode = FloatMode(); float_mode_ != mode) float_mode_ = mode;
  done_.store(0, std::memory_order_relaxed);
  const uint64_t generation = (state_.load(std::memory_order_relaxed) >> 44) + 1;
  state_.store(generation << 44 | static_cast<uint64_t>(threads) << 32 |
               static_cast<uint32_t>(work.Chunks()));
}

bool ChunkQueue::RunOne(int thread) {
  uint64_t state = state_.load(std::memory_order_relaxed);
  while (CanClaim(state, thread)) {
    if (!state_.compare_exchange_weak(state, state - 1, std::memory_order_acquire)) continue;
    RunClaimed(Unclaimed(state), thread);
    return true;
  }
  return false;
}

void ChunkQueue::Drain(int thread) {
  while (RunOne(thread)) {
  }
}

void ChunkQueue::RunClaimed(uint32_t unclaimed, int thread) {
  const int chunk = work_->Chunks() - static_cast<int>(unclaimed);
  if (const int before = work_->Prerequisites(chunk); before > 0) WaitUntilDone(before);
  const uint32_t own_mode = FloatMode();
  if (own_mode != float_mode_) SetFloatMode(float_mode_);
  work_->Run(chunk, thread);
  if (own_mode != float_mode_) SetFloatMode(own_mode);
  done_.fetch_add(1);
  if (sleepers_.load() > 0) os::WakeAll(done_);
}

void ChunkQueue::WaitUntilDone(int chunks) {
  const auto wanted = static_cast<uint32_t>(chunks);
  if (SpinFor(kSpinNanoseconds, [&] { return done_.load() >= wanted; })) return;
  sleepers_.fetch_add(1);
  for (uint32_t done = done_.load(); done < wanted; done = done_.load()) {
    os::SleepWhileEqual(done_, done);
  }
  sleepers_.fetch_sub(1);
}

}  // namespace innertile
