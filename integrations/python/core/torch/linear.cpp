#include "python/core/torch/linear.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

#include "python/core/torch/threads.h"

namespace innertile::python {
namespace {

// With fewer rows, rounding an input again is quicker than finding room to keep it.
constexpr int64_t kLeastSharedRows = 16;

constexpr const char* kInputName = "the input of a packed layer";

std::vector<int32_t> CheckedIds(const TorchTensor& ids, int64_t experts) {
  if (nb::str(ids.dtype()).not_equal(nb::str("torch.int64"))) {
    Raise(PyExc_TypeError, "the experts' ids are {}, but must be torch.int64", ids.dtype());
  }
  const int64_t used = ids.shape()[1];
  const TorchTensor contiguous = ids.Contiguous();
  const auto* given = static_cast<const int64_t*>(contiguous.data());
  std::vector<int32_t> narrow(ids.shape()[0] * used);
  for (size_t i = 0; i < narrow.size(); ++i) {
    if (given[i] < 0 || given[i] >= experts) {
      Raise(PyExc_ValueError, "token {} is routed to expert {}, but the layer has {} experts",
            i / used, given[i], experts);
    }
    narrow[i] = static_cast<int32_t>(given[i]);
  }
  return narrow;
}

}  // namespace

struct TorchLinear::Plan {
  explicit Plan(TorchThreads lent) : threads(lent) {}
  ~Plan() { innertile_plan_free(plan); }
  TorchThreads threads;
  innertile_plan* plan = nullptr;
};

innertile_problem TorchLinear::Describe(const TorchTensor& x, size_t axis, int64_t rows) const {
  const innertile_type type = x.type();
  if (type == 0 || (type == INNERTILE_F64) != (weights_.type() == INNERTILE_F64)) {
    Raise(PyExc_TypeError, "the input is {}, but the layer's weight is {}", x.dtype(),
          innertile_type_name(weights_.type()));
  }
  if (axis >= x.shape().size() || x.shape()[axis] != weights_.k()) {
    Raise(PyExc_ValueError, "the input has shape {}, but the layer takes {} features",
          ToTuple(x.shape()), weights_.k());
  }
  innertile_problem problem = innertile_problem_init();
  problem.m = rows;
  problem.n = weights_.n();
  problem.k = weights_.k();
  problem.a = {nullptr, type, problem.k, 1};
  problem.weights = weights_.get();
  problem.c = {nullptr, type, problem.n, 1};
  return problem;
}

std::optional<TorchTensor> TorchLinear::SetBias(nb::handle bias, innertile_problem& problem) const {
  if (bias.is_none()) return std::nullopt;
  const TorchTensor given(bias, "the layer's bias");
  const std::array<npy_intp, 2> sizes = {weights_.matrices(), weights_.n()};
  const Shape wanted = Shape(sizes).last(weights_.shape().size() - 1);
  if (!std::ranges::equal(given.shape(), wanted)) {
    Raise(PyExc_ValueError, "the layer's bias has shape {}, but must have {}",
          ToTuple(given.shape()), ToTuple(wanted));
  }
  TorchTensor values =
      given.ContiguousAs(weights_.type() == INNERTILE_F64 ? INNERTILE_F64 : INNERTILE_F32);
  problem.bias = values.data();
  return values;
}

void TorchLinear::SetCache(nb::handle x, SharedInput& shared, innertile_problem& problem) const {
  if (!weights_.IsQuantized() || problem.m < kLeastSharedRows) return;
  if (!shared.x.is(x) || shared.weights_type != weights_.type()) {
    Check(innertile_activation_cache_size(&problem, &shared.cache_size));
    shared.cache = std::make_unique_for_overwrite<std::byte[]>(shared.cache_size);
    innertile_activation_cache_clear(shared.cache.get());
    shared.x = nb::borrow(x);
    shared.weights_type = weights_.type();
  }
  problem.activation_cache = shared.cache.get();
  problem.activation_cache_size = shared.cache_size;
}

nb::object TorchLinear::Multiply(nb::handle x, nb::handle bias, innertile_activation activation,
                                 SharedInput* shared, int32_t threads) {
  TorchTensor input(x, kInputName);
  TorchTensor::Sizes shape = input.shape();
  const int64_t rows =
      std::reduce(shape.begin(), shape.end() - !shape.empty(), int64_t{1}, std::multiplies());
  innertile_problem problem = Describe(input, shape.size() - 1, rows);
  if (!input.IsContiguous()) {
    input = input.Reshaped(std::array<npy_intp, 2>{rows, problem.k});
    const TorchTensor::Sizes strides = input.strides();
    problem.a.row_stride = strides[0];
    problem.a.column_stride = strides[1];
  }
  const std::optional<TorchTensor> bias_values = SetBias(bias, problem);
  problem.activation = activation;
  if (shared != nullptr) SetCache(x, *shared, problem);
  shape.back() = problem.n;
  const TorchTensor y = input.NewEmpty(shape);

  const Key key = {problem.a.type,
                   rows,
                   problem.a.row_stride,
                   problem.a.column_stride,
                   threads,
                   activation,
                   reinterpret_cast<int64_t>(problem.bias),
                   reinterpret_cast<int64_t>(problem.activation_cache)};
  // Held for the call, since another thread may replace the latest plan meanwhile.
  std::shared_ptr<Plan> plan = plan_;
  if (key != key_) {
    plan = std::make_shared<Plan>(TorchThreads(team_entry_, threads));
    plan->threads.LendTo(problem);
    Check(innertile_plan_create(&problem, &plan->plan));
    key_ = key;
    plan_ = plan;
  }
  const void* a = input.data();
  void* c = y.data();
  CheckWithoutGil([&] { return innertile_plan_run(plan->plan, a, nullptr, c); });
  return y.object();
}

nb::object TorchLinear::MultiplyImages(nb::handle x, nb::handle bias, int32_t threads) const {
  const TorchTensor input = TorchTensor(x, kInputName).Contiguous();
  if (input.shape().size() != 3) Raise(PyExc_ValueError, "images must have 3 dimensions");
  const int64_t images = input.shape()[0];
  const int64_t pixels = input.shape()[2];
  innertile_problem problem = Describe(input, 1, pixels);
  const std::optional<TorchTensor> bias_values = SetBias(bias, problem);
  const TorchTensor y = input.NewEmpty({images, problem.n, pixels});
  const int64_t x_stride = problem.k * pixels;
  const int64_t y_stride = problem.n * pixels;
  problem.a = {input.data(), problem.a.type, 1, pixels, &x_stride};
  problem.c = {y.data(), problem.c.type, 1, pixels, &y_stride};
  problem.batch_rank = 1;
  problem.batch_shape = &images;
  TorchThreads team(team_entry_, threads);
  team.LendTo(problem);
  CheckWithoutGil([&] { return innertile_matmul(&problem); });
  return y.object();
}

nb::object TorchLinear::MultiplyExperts(nb::handle x, nb::handle ids, nb::handle bias,
                                        int32_t threads) const {
  const TorchTensor input = TorchTensor(x, kInputName).Contiguous();
  const TorchTensor chosen(ids, "the experts' ids");
  const size_t rank = input.shape().size();
  if (chosen.shape().size() != 2 || (rank != 2 && rank != 3) ||
      !std::equal(input.shape().begin(), input.shape().end() - 1, chosen.shape().begin())) {
    Raise(PyExc_ValueError, "the input has shape {}, but its experts' ids have {}",
          ToTuple(input.shape()), ToTuple(chosen.shape()));
  }
  innertile_problem problem = Describe(input, rank - 1, chosen.shape()[0]);
  const std::vector<int32_t> experts = CheckedIds(chosen, weights_.matrices());
  const std::optional<TorchTensor> bias_values = SetBias(bias, problem);
  const int64_t used = chosen.shape()[1];
  const int64_t slots = rank == 3 ? std::max<int64_t>(used, 1) : 1;
  const TorchTensor y = input.NewEmpty({problem.m, used, problem.n});
  problem.a = {input.data(), problem.a.type, slots * problem.k, 1};
  problem.c = {y.data(), problem.c.type, used * problem.n, 1};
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
  TorchThreads team(team_entry_, threads);
  team.LendTo(problem);
  CheckWithoutGil([&] { return innertile_matmul(&problem); });
  return y.object();
}

void DefineTorchLinear(nb::module_& module) {
  const auto given = nb::arg();
  const auto optional = nb::arg().none();
  nb::class_<SharedInput>(module, "SharedInput").def(nb::init());
  nb::class_<TorchLinear>(module, "TorchLinear")
      .def(nb::init<const Weights&, uintptr_t>(), nb::keep_alive<1, 2>())
      .def("multiply", &TorchLinear::Multiply, given, optional, given, optional, given)
      .def("multiply_images", &TorchLinear::MultiplyImages, given, optional, given)
      .def("multiply_experts", &TorchLinear::MultiplyExperts, given, given, optional, given);
}

}  // namespace innertile::python
