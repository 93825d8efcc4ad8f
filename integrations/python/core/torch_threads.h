// Lends PyTorch's OpenMP threads to the C interface, so that no second pool competes with them.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_THREADS_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_THREADS_H_

#include <cstdint>

#include "common/openmp_team.h"

namespace innertile::python {

class TorchThreads {
 public:
  // `gomp_parallel` is the address of PyTorch's GOMP_parallel. With 0, Innertile's pool serves.
  TorchThreads(uintptr_t gomp_parallel, int32_t count)
      : gomp_parallel_(reinterpret_cast<GompParallel>(gomp_parallel)), count_(count) {}

  // This object must outlive every run of the problem.
  template <typename Problem>
  void LendTo(Problem& problem) {
    problem.threads = count_;
    problem.parallel_for = gomp_parallel_ == nullptr ? nullptr : Run;
    problem.parallel_for_context = this;
  }

  // Calls `work` on up to `threads` of them. Without OpenMP, the calling thread works alone.
  template <typename Work>
  void Share(int32_t threads, Work& work) const {
    if (gomp_parallel_ == nullptr || threads <= 1 || count_ <= 1) return work();
    RunOnTeam(
        gomp_parallel_, count_, threads, [](void* own) { (*static_cast<Work*>(own))(); }, &work);
  }

 private:
  static void Run(void* context, int32_t threads, void (*work)(void*), void* argument) {
    const auto& team = *static_cast<const TorchThreads*>(context);
    RunOnTeam(team.gomp_parallel_, team.count_, threads, work, argument);
  }

  GompParallel gomp_parallel_;
  int32_t count_;
};

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_THREADS_H_
