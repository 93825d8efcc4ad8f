// Lends PyTorch's threads to the C interface, so that no second pool competes with them.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_THREADS_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_THREADS_H_

#include <cstdint>

#include "python/core/system.h"

namespace innertile::python {

class TorchThreads {
 public:
  // `team_entry` is as for RunOnTorchTeam. With 0, Innertile's pool serves.
  TorchThreads(uintptr_t team_entry, int32_t count) : team_entry_(team_entry), count_(count) {}

  // This object must outlive every run of the problem.
  template <typename Problem>
  void LendTo(Problem& problem) {
    problem.threads = count_;
    problem.parallel_for = team_entry_ == 0 ? nullptr : Run;
    problem.parallel_for_context = this;
  }

  // Calls `work` on up to `threads` of them. Without an entry, the calling thread works alone.
  template <typename Work>
  void Share(int32_t threads, Work& work) const {
    if (team_entry_ == 0 || threads <= 1 || count_ <= 1) return work();
    RunOnTorchTeam(
        team_entry_, count_, threads, [](void* own) { (*static_cast<Work*>(own))(); }, &work);
  }

 private:
  static void Run(void* context, int32_t threads, void (*work)(void*), void* argument) {
    const auto& team = *static_cast<const TorchThreads*>(context);
    RunOnTorchTeam(team.team_entry_, team.count_, threads, work, argument);
  }

  uintptr_t team_entry_;
  int32_t count_;
};

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_THREADS_H_
