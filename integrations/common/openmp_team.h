// Runs Innertile's work on a host's OpenMP threads.
#ifndef INNERTILE_INTEGRATIONS_COMMON_OPENMP_TEAM_H_
#define INNERTILE_INTEGRATIONS_COMMON_OPENMP_TEAM_H_

#include <atomic>
#include <cstdint>

namespace innertile {

// GNU's, LLVM's and Intel's runtimes all have this entry.
using GompParallel = void (*)(void (*body)(void*), void* argument, unsigned threads,
                              unsigned flags);

// libgomp ends the threads that a smaller team leaves out, and later starts new ones. So the whole
// `team` always comes, and those beyond `threads` go straight back.
inline void RunOnTeam(GompParallel gomp_parallel, int32_t team, int32_t threads,
                      void (*work)(void*), void* argument) {
  struct Region {
    std::atomic<int32_t> seats;
    void (*work)(void*);
    void* argument;
  } region = {threads, work, argument};
  const auto body = [](void* shared) {
    Region& joined = *static_cast<Region*>(shared);
    if (joined.seats.fetch_sub(1, std::memory_order_relaxed) > 0) joined.work(joined.argument);
  };
  gomp_parallel(body, &region, team, 0);
}

}  // namespace innertile

#endif  // INNERTILE_INTEGRATIONS_COMMON_OPENMP_TEAM_H_
