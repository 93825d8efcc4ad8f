// The threads that one call may use: the library's pool, or those that the caller lends.
#ifndef INNERTILE_RUNTIME_TEAM_H_
#define INNERTILE_RUNTIME_TEAM_H_

#include <cstdint>

#include "runtime/threads/chunk_queue.h"

namespace innertile {

// What waking a thread costs its waker, and the wait until it runs: some 30 microseconds.
inline constexpr double kWakingCycles = 100'000;

// Enough for any call, but that of a compiled problem with a larger stack budget.
inline constexpr int64_t kSmallStackBytes = int64_t{128} * 1024;

struct Threads {
  int count;
  int cores;
  // As innertile_parallel_for; null for the pool.
  void (*parallel_for)(void* context, int32_t threads, void (*work)(void*), void* argument);
  void* context;
  bool is_brief;           // the work is over before a sleeping thread could join it
  bool needs_deep_stacks;  // more than kSmallStackBytes
};

class Pool;

class Team {
 public:
  // The pool serves one call at a time. While it is taken, other callers work alone.
  explicit Team(const Threads& wanted);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  [[nodiscard]] int Size() const { return threads_.count; }

  // Returns when all chunks are done.
  void Run(Work& work) const;

 private:
  Threads threads_;
  Pool* pool_ = nullptr;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_TEAM_H_
