#include "runtime/threads/pool.h"

#include <algorithm>
#include <memory>
#include <new>
#include <optional>
#include <utility>
#include <vector>

#include "platform/os.h"
#include "platform/process_cpus.h"
#include "platform/spin.h"
#include "runtime/threads/team.h"

namespace innertile {
namespace {

// Long enough to bridge the work between a model's products, since waking takes tens of
// microseconds.
constexpr int64_t kSpinNanoseconds = 500'000;

// The rest is for a program's crash handler, and for the larger frames of a sanitizer.
constexpr size_t kWorkerStackBytes = 4 * kSmallStackBytes;

std::atomic<Pool*> the_pool = nullptr;

// The workers are gone in a child, so it starts a new pool. Registered at load, before any fork.
[[gnu::constructor]] void ForgetPoolAfterFork() {
  os::InChildAfterFork([] { the_pool.store(nullptr); });
}

}  // namespace

Pool* Pool::TryAcquire(bool needs_deep_stacks) {
  Pool* pool = the_pool.load(std::memory_order_acquire);
  while (pool == nullptr || (needs_deep_stacks && !pool->has_deep_stacks_)) {
    auto fresh = std::make_unique<Pool>(needs_deep_stacks);
    if (the_pool.compare_exchange_strong(pool, fresh.get())) pool = fresh.release();
  }
  return pool->taken_.exchange(true, std::memory_order_acquire) ? nullptr : pool;
}

int Pool::Grow(int threads, int cores) {
  if (threads_ >= threads) return threads;
  cores_.store(cores, std::memory_order_relaxed);
  std::vector<int> cpus;
  try {
    cpus = ProcessCpus();
  } catch (const std::bad_alloc&) {
    return threads_;
  }
  const auto stack_bytes = has_deep_stacks_ ? std::nullopt : std::optional(kWorkerStackBytes);
  while (threads_ < threads &&
         os::StartThread([this, thread = threads_] { Serve(thread); }, cpus, stack_bytes)) {
    ++threads_;
  }
  return threads_;
}

bool Pool::InBurst() {
  const int64_t now = os::Nanoseconds();
  return now - std::exchange(last_unaided_, now) < kSpinNanoseconds;
}

void Pool::Run(Work& work, int threads, bool is_brief) {
  const int seated = std::min(threads, cores_.load(std::memory_order_relaxed));
  if (seated_.load(std::memory_order_relaxed) != seated) seated_ = seated;
  placement_.Note(0);
  queue_.Open(work, threads);
  if (!is_brief || asleep_[1].load() == 0 || InBurst()) WakeChildren(0);
  while (queue_.RunOne(0)) placement_.Note(0);
  queue_.WaitUntilDone(work.Chunks());
}

// Threads wake each other as a tree, so that none spends long on system calls.
void Pool::WakeChildren(int thread) {
  constexpr int kChildren = 4;
  const int first = thread * kChildren + 1;
  for (int child = first; child < first + kChildren && child < kMostThreads; ++child) {
    if (asleep_[child].load() != 0 && queue_.HasChunkFor(child) &&
        asleep_[child].exchange(0) != 0) {
      placement_.WakeElsewhere(child, thread_ids_[child], asleep_[child]);
    }
  }
}

void Pool::Serve(int thread) {
  thread_ids_[thread] = os::ThreadId();
  const auto has_chunk = [&] { return queue_.HasChunkFor(thread); };
  for (;;) {
    // Beyond the cores, a spinning thread would take time from a working one.
    const bool may_spin = thread < cores_.load(std::memory_order_relaxed);
    if (!may_spin || !SpinFor(kSpinNanoseconds, has_chunk)) {
      placement_.NoteAsleep(thread);
      asleep_[thread].store(1);
      if (!has_chunk()) os::SleepWhileEqual(asleep_[thread], 1);
      asleep_[thread].store(0);
    }
    WakeChildren(thread);
    do {
      const int seated = seated_.load(std::memory_order_relaxed);
      if (thread < seated) placement_.KeepApart(thread, seated);
    } while (queue_.RunOne(thread));
  }
}

}  // namespace innertile
