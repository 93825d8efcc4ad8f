#include "torch_linear.h"

#include <vector>

#include "torch_threads.h"

namespace innertile::python {

struct TorchLinear::Plan {
  explicit Plan(TorchThreads lent) : threads(lent) {}
  ~Plan() { innertile_plan_free(plan); }
  TorchThreads threads;
  innertile_plan* plan = nullptr;
};

innertile_problem TorchLinear::Problem(uintptr_t x, innertile_type type, int64_t rows,
                                       uintptr_t bias, uintptr_t y) const {
  innertile_problem problem = innertile_problem_init();
  problem.m = rows;
  problem.n = weights_.n();
  problem.k = weights_.k();
  problem.a = {reinterpret_cast<const void*>(x), type, problem.k, 1};
  problem.weights = weights_.get();
  problem.c = {reinterpret_cast<void*>(y), type, problem.n, 1};
  problem.bias = reinterpret_cast<const void*>(bias);
  return problem;
}

void TorchLinear::Run(uintptr_t x, innertile_type type, int64_t rows, int64_t row_stride,
                      int64_t column_stride, uintptr_t bias, uintptr_t y, int32_t threads,
                      innertile_activation activation, uintptr_t cache, bool is_cached) {
  const Key key = {type,
                   rows,
                   row_stride,
                   column_stride,
                   threads,
                   activation,
                   static_cast<int64_t>(bias),
                   static_cast<int64_t>(cache)};
  if (cache != 0 && !is_cached) innertile_activation_cache_clear(reinterpret_cast<void*>(cache));
  // Held for the call, since another thread may replace the latest plan meanwhile.
  std::shared_ptr<Plan> plan = plan_;
  if (key != key_) {
    plan = std::make_shared<Plan>(TorchThreads(gomp_parallel_, threads));
    innertile_problem problem = Problem(0, type, rows, bias, 0);
    problem.a.row_stride = row_stride;
    problem.a.column_stride = column_stride;
    problem.activation = activation;
    problem.activation_cache = reinterpret_cast<void*>(cache);
    problem.activation_cache_size = cache == 0 ? 0 : CacheSize(type, rows);
    plan->threads.LendTo(problem);
    Check(innertile_plan_create(&problem, &plan->plan));
    key_ = key;
    plan_ = plan;
  }
  CheckWithoutGil([&] {
    return innertile_plan_run(plan->plan, reinterpret_cast<const void*>(x), nullptr,
                              reinterpret_cast<void*>(y));
  });
}

void TorchLinear::RunImages(uintptr_t x, innertile_type type, int64_t images, int64_t pixels,
                            uintptr_t bias, uintptr_t y, int32_t threads) const {
  innertile_problem problem = Problem(x, type, pixels, bias, y);
  const int64_t x_stride = problem.k * pixels;
  const int64_t y_stride = problem.n * pixels;
  problem.a = {problem.a.data, type, 1, pixels, &x_stride};
  problem.c = {problem.c.data, type, 1, pixels, &y_stride};
  problem.batch_rank = 1;
  problem.batch_shape = &images;
  TorchThreads team(gomp_parallel_, threads);
  team.LendTo(problem);
  CheckWithoutGil([&] { return innertile_matmul(&problem); });
}

void TorchLinear::RunExperts(uintptr_t x, innertile_type type, int64_t tokens, int64_t slots,
                             uintptr_t ids, int64_t used, uintptr_t bias, uintptr_t y,
                             int32_t threads) const {
  std::vector<int32_t> experts(tokens * used);
  for (int64_t i = 0; i < tokens * used; ++i) {
    const int64_t id = reinterpret_cast<const int64_t*>(ids)[i];
    if (id < 0 || id >= weights_.matrices()) {
      Raise(PyExc_ValueError, "token {} is routed to expert {}, but the layer has {} experts",
            i / used, id, weights_.matrices());
    }
    experts[i] = static_cast<int32_t>(id);
  }
  innertile_problem problem = Problem(x, type, tokens, bias, y);
  problem.a.row_stride = slots * problem.k;
  problem.c.row_stride = used * problem.n;
  const innertile_routing routing = {.size = sizeof(innertile_routing),
                                     .ids = experts.data(),
                                     .used = used,
                                     .id_token_stride = used,
                                     .id_slot_stride = 1,
                                     .a_slots = slots,
                                     .a_slot_stride = problem.k,
                                     .c_slot_stride = problem.n,
                                     .epilogue_stride = problem.n};
  problem.routing = &routing;
  TorchThreads team(gomp_parallel_, threads);
  team.LendTo(problem);
  CheckWithoutGil([&] { return innertile_matmul(&problem); });
}

size_t TorchLinear::CacheSize(innertile_type type, int64_t rows) const {
  const innertile_problem problem = Problem(0, type, rows, 0, 0);
  size_t bytes = 0;
  Check(innertile_activation_cache_size(&problem, &bytes));
  return bytes;
}

}  // namespace innertile::python
