#include "runtime/threads/pool.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <utility>
#include <vector>

#include "platform/os.h"
#include "platform/process_cpus.h"
#include "platform/spin.h"
#include "runtime/threads/team.h"
#include "runtime/threads/thread_owned.h"

namespace innertile {
namespace {

// Long enough to bridge the work between a model's products, since waking takes tens of
// microseconds.
constexpr int64_t kSpinNanoseconds = 500'000;

// A worker that loses its core in the middle of a chunk holds up all the others. So it offers the
// core between chunks, sooner than Linux would take it, which is after a few milliseconds.
constexpr int64_t kOfferingNanoseconds = 1'000'000;

// A program that starts a thread for each call finds the workers of the last one still there.
constexpr int64_t kLingerNanoseconds = 100'000'000;

// The rest is for a program's crash handler, and for the larger frames of a sanitizer.
constexpr size_t kWorkerStackBytes = 4 * kSmallStackBytes;

std::atomic<Pool*> the_pool = nullptr;

// The workers are gone in a child, so it starts a new pool. Registered at load, before any fork.
[[gnu::constructor]] void ForgetPoolAfterFork() {
  os::InChildAfterFork([] { the_pool.store(nullptr); });
}

}  // namespace

// Counts a thread among a pool's callers until the thread ends.
class Pool::Caller {
 public:
  Caller() = default;
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller() { Leave(); }

  void Join(Pool* pool) {
    if (pool == pool_) return;
    Leave();
    pool_ = pool;
    ++pool_->callers_;
  }

 private:
  void Leave() {
    if (pool_ == nullptr || --pool_->callers_ > 0) return;
    // The workers go back to sleep with a time limit.
    for (int thread = 1; thread < kMostThreads; ++thread) {
      if (pool_->Rouse(thread)) os::WakeAll(pool_->states_[thread]);
    }
  }

  Pool* pool_ = nullptr;
};

Pool* Pool::TryAcquire(bool needs_deep_stacks) {
  Pool* pool = the_pool.load(std::memory_order_acquire);
  while (pool == nullptr || (needs_deep_stacks && !pool->has_deep_stacks_)) {
    auto fresh = std::make_unique<Pool>(needs_deep_stacks);
    if (the_pool.compare_exchange_strong(pool, fresh.get())) pool = fresh.release();
  }
  if (Caller* caller = ThreadOwned<Caller>::Get()) caller->Join(pool);
  return pool->taken_.exchange(true, std::memory_order_acquire) ? nullptr : pool;
}

int Pool::Grow(int threads, int cores) {
  if (has_lost_workers_.load(std::memory_order_relaxed) && has_lost_workers_.exchange(false)) {
    threads_ = 1;
  }
  if (threads_ >= threads) return threads;
  cores_.store(cores, std::memory_order_relaxed);
  const auto stack_bytes = has_deep_stacks_ ? std::nullopt : std::optional(kWorkerStackBytes);
  try {
    const std::vector<int> cpus = ProcessCpus();
    if (const os::CpuSet set = os::SetOf(cpus); cpu_sets_.empty() || cpu_sets_.front() != set) {
      cpu_sets_.push_front(set);
    }
    for (; threads_ < threads; ++threads_) {
      if (states_[threads_] != kAbsent) continue;
      std::function<void()> serve = [this, thread = threads_, set = &cpu_sets_.front()] {
        Serve(thread, *set);
      };
      states_[threads_] = kAwake;
      if (os::StartThread(std::move(serve), cpus, stack_bytes)) continue;
      states_[threads_] = kAbsent;
      break;
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the call goes on with fewer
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
  if (!is_brief || states_[1].load() != kAsleep || InBurst()) WakeChildren(0);
  while (queue_.RunOne(0)) placement_.Note(0);
  queue_.WaitUntilDone(work.Chunks());
}

// Threads wake each other as a tree, so that none spends long on system calls.
void Pool::WakeChildren(int thread) {
  constexpr int kChildren = 4;
  const int first = thread * kChildren + 1;
  for (int child = first; child < first + kChildren && child < kMostThreads; ++child) {
    if (states_[child].load() == kAsleep && queue_.HasChunkFor(child) && Rouse(child)) {
      placement_.WakeElsewhere(child, states_[child]);
    }
  }
}

// Whoever gets true from this must wake the thread.
bool Pool::Rouse(int thread) {
  uint32_t expected = kAsleep;
  return states_[thread].compare_exchange_strong(expected, kAwake);
}

// False tells the worker to end.
bool Pool::SleepOrEnd(int thread) {
  placement_.NoteAsleep(thread);
  std::atomic<uint32_t>& state = states_[thread];
  state = kAsleep;
  if (!queue_.HasChunkFor(thread)) {
    const bool has_callers = callers_ > 0;
    os::SleepWhileEqual(state, kAsleep,
                        has_callers ? std::nullopt : std::optional(kLingerNanoseconds));
    uint32_t expected = kAsleep;
    if (!has_callers && callers_ == 0 && state.compare_exchange_strong(expected, kAbsent)) {
      has_lost_workers_ = true;
      return false;
    }
  }
  state = kAwake;
  return true;
}

void Pool::Serve(int thread, const os::CpuSet& cpus) {
  placement_.Enter(thread, cpus);
  const auto has_chunk = [&] { return queue_.HasChunkFor(thread); };
  for (int64_t offered = os::Nanoseconds();;) {
    // Beyond the cores, a spinning thread would take time from a working one.
    const bool may_spin = thread < cores_.load(std::memory_order_relaxed);
    if ((!may_spin || !SpinFor(kSpinNanoseconds, has_chunk)) && !SleepOrEnd(thread)) return;
    WakeChildren(thread);
    do {
      const int seated = seated_.load(std::memory_order_relaxed);
      if (thread < seated) placement_.KeepApart(thread, seated);
      if (os::Nanoseconds() - offered > kOfferingNanoseconds) {
        os::OfferCore();
        offered = os::Nanoseconds();
      }
    } while (queue_.RunOne(thread));
  }
}

}  // namespace innertile
