#include "torch_linear.h"

#include <atomic>

namespace innertile::python {
namespace {

struct Team {
  void (*gomp_parallel)(void (*body)(void*), void* argument, unsigned threads, unsigned flags);
  int32_t size;
};

// libgomp ends the threads that a smaller team leaves out, and later starts new ones. So the whole
// team always comes, and those who find no seat go straight back.
void RunOnTeam(void* context, int32_t threads, void (*work)(void*), void* argument) {
  struct Region {
    std::atomic<int32_t> seats;
    void (*work)(void*);
    void* argument;
  } region = {threads, work, argument};
  const auto body = [](void* shared) {
    Region& joined = *static_cast<Region*>(shared);
    if (joined.seats.fetch_sub(1, std::memory_order_relaxed) > 0) joined.work(joined.argument);
  };
  const Team& team = *static_cast<const Team*>(context);
  team.gomp_parallel(body, &region, team.size, 0);
}

}  // namespace

struct TorchLinear::Plan {
  Team team = {};
  innertile_plan* plan = nullptr;
  ~Plan() { innertile_plan_free(plan); }
};

void TorchLinear::Run(uintptr_t x, const char* type, int64_t rows, int64_t row_stride,
                      int64_t column_stride, uintptr_t bias, uintptr_t y, int32_t threads) {
  const innertile_type element = innertile_type_from_name(type);
  const Key key = {element, rows, row_stride, column_stride, static_cast<int64_t>(bias), threads};
  // Held for the call, since another thread may replace the latest plan meanwhile.
  std::shared_ptr<Plan> plan = plan_;
  if (key != key_) {
    plan = std::make_shared<Plan>();
    plan->team = {reinterpret_cast<decltype(Team::gomp_parallel)>(gomp_parallel_), threads};
    innertile_problem problem = innertile_problem_init();
    problem.m = rows;
    problem.n = weights_.n();
    problem.k = weights_.k();
    problem.a = {nullptr, element, row_stride, column_stride};
    problem.weights = weights_.get();
    problem.c = {nullptr, element, problem.n, 1};
    problem.bias = reinterpret_cast<const void*>(bias);
    problem.threads = threads;
    problem.parallel_for = gomp_parallel_ == 0 ? nullptr : RunOnTeam;
    problem.parallel_for_context = &plan->team;
    Check(innertile_plan_create(&problem, &plan->plan));
    key_ = key;
    plan_ = plan;
  }
  CheckWithoutGil([&] {
    return innertile_plan_run(plan->plan, reinterpret_cast<const void*>(x), nullptr,
                              reinterpret_cast<void*>(y));
  });
}

}  // namespace innertile::python
