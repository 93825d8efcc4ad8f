#include "python/core/torch/recurrent.h"

#include <cmath>
#include <memory>
#include <utility>

#include "python/core/arrays/promotion.h"
#include "python/core/shapes/recurrent.h"
#include "python/core/torch/tensor.h"
#include "python/core/torch/threads.h"

namespace innertile::python {
namespace {

// transformers adds this to the sum of squares when it normalizes q and k.
constexpr float kNormEpsilon = 1e-6F;

// Holds the tensors and the temporary values that one layer's operands point into.
class Operands {
 public:
  Operands(uintptr_t team_entry, int32_t threads) : team_(team_entry, threads) {}

  Heads View(TorchTensor tensor, const char* name, size_t rank) {
    if (!SumsInF32(tensor.type())) {
      Raise(PyExc_TypeError, "{} is {}, which a recurrent layer cannot take", name, tensor.dtype());
    }
    if (tensor.shape().size() != rank) {
      Raise(PyExc_ValueError, "{} has shape {}, but needs {} dimensions", name,
            ToTuple(tensor.shape()), rank);
    }
    const TorchTensor& held = tensors_.emplace_back(std::move(tensor));
    return {held.data(), held.type(), held.shape(), held.strides()};
  }

  Heads View(nb::handle tensor, const char* name, size_t rank) {
    return tensor.is_none() ? Heads{} : View(TorchTensor(tensor, name), name, rank);
  }

  template <typename Problem>
  Problem WithThreads(Problem problem) {
    team_.LendTo(problem);
    return problem;
  }

  void RunSteps(const Heads& x, std::initializer_list<innertile_row_step> steps, const Heads& out) {
    innertile_rows_problem problem = WithThreads(innertile_rows_problem_init());
    problem.batches = out.size(kBatch);
    problem.heads = out.size(kHead);
    problem.rows = out.size(kRow);
    problem.columns = out.size(kColumn);
    problem.x = Whole(x);
    problem.out = out.Describe<innertile_heads_output>(0, out.stride(kBatch));
    problem.steps = steps.begin();
    problem.step_count = static_cast<int32_t>(steps.size());
    CheckWithoutGil([&] { return innertile_rows(&problem); });
  }

  // Contiguous f32 values that are not set yet.
  Heads Temporary(const std::vector<npy_intp>& shape) {
    Heads heads = {nullptr, INNERTILE_F32, shape, shape};
    npy_intp values = 1;
    for (size_t axis = shape.size(); axis-- > 0; values *= shape[axis]) {
      heads.strides[axis] = values;
    }
    heads.data = temporaries_.emplace_back(std::make_unique_for_overwrite<Floats>(values)).get();
    return heads;
  }

  static innertile_heads_input Whole(const Heads& heads) {
    return heads.Describe(0, heads.stride(kBatch));
  }

 private:
  using Floats = float[];  // NOLINT(modernize-avoid-c-arrays)

  TorchThreads team_;
  std::vector<TorchTensor> tensors_;
  std::vector<std::unique_ptr<Floats>> temporaries_;
};

// Exchanges an axis, counted from the first, with the next.
Heads Swapped(Heads heads, size_t axis) {
  if (heads.shape.empty()) return heads;
  std::swap(heads.shape[axis], heads.shape[axis + 1]);
  std::swap(heads.strides[axis], heads.strides[axis + 1]);
  return heads;
}

// From [batch, tokens, heads × depth] to [batch, heads, tokens, depth].
Heads Split(const Heads& rows, int64_t depth, const char* name) {
  if (depth <= 0 || rows.size(kColumn) % depth != 0) {
    Raise(PyExc_ValueError, "{} has shape {}, which makes no heads of {}", name,
          ToTuple(rows.shape), depth);
  }
  const auto& strides = rows.strides;
  return {rows.data,
          rows.type,
          {rows.shape[0], rows.shape[2] / depth, rows.shape[1], depth},
          {strides[0], strides[2] * depth, strides[1], strides[2]}};
}

Heads Normalized(Operands& operands, const Heads& x) {
  const auto depth = static_cast<float>(x.size(kColumn));
  Heads out = operands.Temporary(x.shape);
  operands.RunSteps(x,
                    {{.operation = INNERTILE_ROW_RMS_NORM, .first = kNormEpsilon / depth},
                     {.operation = INNERTILE_ROW_SCALE, .first = 1 / std::sqrt(depth)}},
                    out);
  return out;
}

nb::object DeltaRule(nb::handle q, nb::handle k, nb::handle v, nb::handle log_decay,
                     nb::handle beta, nb::handle initial_state, nb::handle state, bool normalizes,
                     uintptr_t team_entry, int32_t threads) {
  Operands operands(team_entry, threads);
  const TorchTensor values(v, "v"), decays(log_decay, "log_decay");
  LinearAttention layer = {
      .q = Swapped(operands.View(q, "q", 4), 1),
      .k = Swapped(operands.View(k, "k", 4), 1),
      .v = Swapped(operands.View(values, "v", 4), 1),
      .state = Swapped(operands.View(state, "state", 4), 2),
      .initial_state = Swapped(operands.View(initial_state, "initial_state", 4), 2),
      .log_decay =
          Swapped(operands.View(decays, "log_decay", decays.shape().size() > 3 ? 4 : 3), 1),
      .beta = Swapped(operands.View(beta, "beta", 3), 1)};
  layer.CheckShapes();
  if (normalizes) {
    layer.q = Normalized(operands, layer.q);
    layer.k = Normalized(operands, layer.k);
  }
  const TorchTensor y = values.NewEmpty(values.shape());
  layer.Run(operands.WithThreads(innertile_linear_attention_problem_init()),
            Swapped(operands.View(y, "y", 4), 1));
  return y.object();
}

nb::object SelectiveScan(nb::handle x, nb::handle b, nb::handle c, nb::handle dt,
                         nb::handle dt_bias, nb::handle a_log, nb::handle d, nb::handle state,
                         float least_step, float greatest_step, uintptr_t team_entry,
                         int32_t threads) {
  Operands operands(team_entry, threads);
  const TorchTensor values(x, "x"), states(state, "state");
  const Heads kept = operands.View(states, "state", 4), times = operands.View(dt, "dt", 3);
  LinearAttention layer = {.q = Split(operands.View(c, "C", 3), kept.size(kColumn), "C"),
                           .k = Split(operands.View(b, "B", 3), kept.size(kColumn), "B"),
                           .v = Split(operands.View(values, "x", 3), kept.size(kRow), "x"),
                           .state = kept,
                           .step = Swapped(times, 1)};
  layer.CheckShapes();
  const auto for_each_head = [&](const TorchTensor& tensor, const char* name) {
    Heads heads = operands.View(tensor, name, 1);
    RequireShape(heads, name, std::vector{kept.size(kHead)}, "[heads]");
    return heads;
  };
  const Heads bias = for_each_head({dt_bias, "dt_bias"}, "dt_bias");
  const Heads rates = for_each_head({a_log, "A_log"}, "A_log");
  const Heads skips = for_each_head(TorchTensor(d, "D").ContiguousAs(INNERTILE_F32), "D");

  const Heads steps = operands.Temporary(times.shape), decays = operands.Temporary(times.shape);
  operands.RunSteps(
      times,
      {{.operation = INNERTILE_ROW_ADD, .operand = Operands::Whole(bias)},
       {.operation = INNERTILE_ROW_SOFTPLUS},
       {.operation = INNERTILE_ROW_CLAMP, .first = least_step, .second = greatest_step}},
      steps);
  operands.RunSteps(rates,
                    {{.operation = INNERTILE_ROW_EXP},
                     {.operation = INNERTILE_ROW_SCALE, .first = -1},
                     {.operation = INNERTILE_ROW_MULTIPLY, .operand = Operands::Whole(steps)}},
                    decays);
  layer.step = Swapped(steps, 1);
  layer.log_decay = Swapped(decays, 1);

  const TorchTensor y = states.NewEmpty(values.shape());
  const Heads out = Split(operands.View(y, "y", 3), kept.size(kRow), "y");
  auto problem = operands.WithThreads(innertile_linear_attention_problem_init());
  problem.scale = 1;
  layer.Run(problem, out);
  // The last step follows the memory's order, in which a token's heads are neighbours.
  const Heads rows = Swapped(out, 1);
  operands.RunSteps(rows,
                    {{.operation = INNERTILE_ROW_ADD,
                      .operand = Operands::Whole(Swapped(layer.v, 1)),
                      .weight = Operands::Whole(skips.WithAxis(kColumn))}},
                    rows);
  return y.object();
}

// Drops each channel's oldest value in `window`, and appends the one token of `x`.
template <typename Bits>
void Slide(const Heads& window, const Heads& x) {
  const int64_t channels = window.size(kRow), last = window.size(kColumn) - 1;
  const int64_t row = window.stride(kRow), column = window.stride(kColumn);
  const int64_t x_column = x.stride(kColumn);
  for (int64_t batch = 0; batch < window.size(kHead); ++batch) {
    Bits* to = static_cast<Bits*>(window.data) + batch * window.stride(kHead);
    const Bits* from = static_cast<const Bits*>(x.data) + batch * x.stride(kHead);
    for (int64_t i = 0; i < last; ++i, to += column) {
      for (int64_t c = 0; c < channels; ++c) to[c * row] = to[c * row + column];
    }
    for (int64_t c = 0; c < channels; ++c) to[c * row] = from[c * x_column];
  }
}

nb::object Convolve(nb::handle x, nb::handle w, nb::handle bias, nb::handle window,
                    innertile_activation activation, uintptr_t team_entry, int32_t threads) {
  Operands operands(team_entry, threads);
  const TorchTensor values(x, "x");
  CausalConv layer = {.x = Swapped(operands.View(values, "x", 3), 1),
                      .w = operands.View(w, "w", 2),
                      .bias = operands.View(bias, "bias", 1)};
  layer.CheckShapes();
  const Heads kept = operands.View(window, "window", 3);
  if (!window.is_none()) {
    RequireShape(kept, "window",
                 std::vector{layer.x.size(kHead), layer.w.size(kRow), layer.w.size(kColumn)},
                 "[batch, channels, taps]");
    if (kept.type != layer.x.type || layer.x.size(kRow) != 1) {
      Raise(PyExc_ValueError, "with a window, x must be one token of the window's type");
    }
    Heads& past = layer.initial_state;
    past = operands.View(TorchTensor(window, "window").ContiguousAs(INNERTILE_F32), "window", 3);
    past.data = static_cast<float*>(past.data) + past.stride(kColumn);
    --past.shape.back();
  }
  const TorchTensor y = values.NewEmpty(layer.x.shape);
  auto problem = operands.WithThreads(innertile_causal_conv_problem_init());
  problem.activation = activation;
  layer.Run(problem, operands.View(y, "y", 3));
  if (!window.is_none()) {
    (kept.type == INNERTILE_F32 ? Slide<float> : Slide<uint16_t>)(kept, layer.x);
  }
  return y.object();
}

}  // namespace

void DefineTorchRecurrent(nb::module_& module) {
  const auto some = nb::arg();
  const auto any = nb::arg().none();
  module.def("torch_delta_rule", DeltaRule, some, some, some, some, some, any, some, some, some,
             some);
  module.def("torch_selective_scan", SelectiveScan);
  module.def("torch_causal_conv", Convolve, some, some, any, any, some, some, some);
}

}  // namespace innertile::python
