#include "python/core/arrays/recurrent.h"

#include <utility>

#include "python/core/arrays/input.h"
#include "python/core/arrays/result.h"
#include "python/core/shapes/recurrent.h"

namespace innertile::python {
namespace {

Input OptionalFloats(nb::handle value, const char* name) {
  return value.is_none() ? Input{} : Floats(value, name);
}

// A copy would take the update in the caller's place, so a state that needs one is refused.
Input State(nb::handle value) {
  const Array array = Writable(value, "state");
  if (array.type() != INNERTILE_F32) {
    Raise(PyExc_TypeError, "state has dtype {}, but must be float32", Handle(array.dtype()));
  }
  if (!array.ServesAs(INNERTILE_F32)) {
    Raise(PyExc_ValueError, "state needs this CPU's byte order, and strides of whole elements");
  }
  return {array, INNERTILE_F32};
}

bool ShareMemory(nb::handle first, nb::handle second) {
  return nb::module_::import_("numpy").attr("shares_memory")(first, second).is(Py_True);
}

void RequireDistinctElements(const Array& array, const char* name) {
  if (!array || PyArray_IS_C_CONTIGUOUS(array.get())) return;
  // Two elements differ first in some axis, and a shift takes one of them to that axis's start.
  nb::object rest = array.object();
  for (int axis = 0; axis < array.rank(); ++axis) {
    const nb::object later = rest[nb::slice(nb::int_(1), nb::none(), nb::none())];
    rest = rest[nb::make_tuple(0, nb::ellipsis())];
    if (ShareMemory(rest, later)) Raise(PyExc_ValueError, "elements of {} overlap", name);
  }
}

// The C interface checks one call at a time, when earlier ones may have changed the state already.
void RequireApart(const Array& state, const Array& out,
                  std::initializer_list<std::pair<const char*, const Array*>> inputs) {
  RequireDistinctElements(out, "out");
  if (!state) return;
  RequireDistinctElements(state, "state");
  const auto require = [&](const char* name, const Array& other) {
    if (state.MayOverlap(other) && ShareMemory(state.object(), other.object())) {
      Raise(PyExc_ValueError, "state overlaps {}", name);
    }
  };
  require("out", out);
  for (const auto& [name, input] : inputs) require(name, *input);
}

}  // namespace

nb::object LinearAttentionOfArrays(nb::handle q, nb::handle k, nb::handle v, nb::handle state,
                                   nb::handle log_decay, nb::handle beta, nb::handle scale,
                                   nb::handle out) {
  const Input queries = Floats(q, "q"), keys = Floats(k, "k"), values = Floats(v, "v");
  const Input states = State(state);
  const Input decays = OptionalFloats(log_decay, "log_decay"), betas = OptionalFloats(beta, "beta");
  const LinearAttention layer = {.q = queries.View(),
                                 .k = keys.View(),
                                 .v = values.View(),
                                 .state = states.View(),
                                 .log_decay = decays.View(),
                                 .beta = betas.View()};
  layer.CheckShapes();
  innertile_linear_attention_problem problem = innertile_linear_attention_problem_init();
  if (!scale.is_none()) problem.scale = Finite(scale, "scale");

  Result result({.out = out, .out_dtype = nb::none()}, INNERTILE_F32);
  const Array& written = result.Prepare(
      layer.v.shape, {&queries.array, &keys.array, &values.array, &decays.array, &betas.array});
  RequireApart(states.array, result.out(),
               {{"q", &queries.array},
                {"k", &keys.array},
                {"v", &values.array},
                {"log_decay", &decays.array},
                {"beta", &betas.array}});
  layer.Run(problem, Input{written, written.type()}.View());
  return result.Finish();
}

nb::object CausalConvOfArrays(nb::handle x, nb::handle w, nb::handle state, nb::handle bias,
                              nb::handle activation, nb::handle out) {
  const Input values = Floats(x, "x"), weights = Floats(w, "w");
  const Input states = state.is_none() ? Input{} : State(state);
  const Input biases = OptionalFloats(bias, "bias");
  const CausalConv layer = {
      .x = values.View(), .w = weights.View(), .bias = biases.View(), .state = states.View()};
  layer.CheckShapes();
  innertile_causal_conv_problem problem = innertile_causal_conv_problem_init();
  problem.activation = ParseActivation(activation);

  Result result({.out = out, .out_dtype = nb::none()}, INNERTILE_F32);
  const Array& written =
      result.Prepare(layer.x.shape, {&values.array, &weights.array, &biases.array});
  RequireApart(states.array, result.out(),
               {{"x", &values.array}, {"w", &weights.array}, {"bias", &biases.array}});
  layer.Run(problem, Input{written, written.type()}.View());
  return result.Finish();
}

}  // namespace innertile::python
