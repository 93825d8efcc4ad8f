// Lends PyTorch's OpenMP threads to the C interface, so that no second pool competes with them.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_THREADS_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_THREADS_H_

#include <atomic>
#include <cstdint>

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

 private:
  using GompParallel = void (*)(void (*body)(void*), void* argument, unsigned threads,
                                unsigned flags);

  // libgomp ends the threads that a smaller team leaves out, and later starts new ones. So the
  // whole team always comes, and those who find no seat go straight back.
  static void Run(void* context, int32_t threads, void (*work)(void*), void* argument) {
    struct Region {
      std::atomic<int32_t> seats;
      void (*work)(void*);
      void* argument;
    } region = {threads, work, argument};
    const auto body = [](void* shared) {
      Region& joined = *static_cast<Region*>(shared);
      if (joined.seats.fetch_sub(1, std::memory_order_relaxed) > 0) joined.work(joined.argument);
    };
    const auto& team = *static_cast<const TorchThreads*>(context);
    team.gomp_parallel_(body, &region, team.count_, 0);
  }

  GompParallel gomp_parallel_;
  int32_t count_;
};

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_THREADS_H_
