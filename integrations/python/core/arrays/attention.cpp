#include "python/core/arrays/attention.h"

#include <optional>

#include "python/core/arrays/input.h"
#include "python/core/arrays/promotion.h"
#include "python/core/arrays/result.h"
#include "python/core/shapes/attention.h"
#include "python/core/weights.h"

namespace innertile::python {
namespace {

Input Cache(nb::handle value, const char* name) {
  if (!nb::isinstance<Weights>(value)) return Floats(value, name, true);
  const auto& weights = nb::cast<const Weights&>(value);
  if (!weights.source() || innertile_type_block_values(weights.type()) == 1) {
    Raise(PyExc_TypeError,
          "{} is {!r}, but must be an array or pack_quantized(cache, format, copy=False)", name,
          value);
  }
  return {weights.source(), weights.type()};
}

Input Mask(nb::handle value) {
  if (value.is_none()) return {};
  const Array array(value, "mask");
  if (PyArray_ISBOOL(array.get())) return {array, INNERTILE_U8};
  if (!IsFloat(array.dtype())) {
    Raise(PyExc_TypeError,
          "mask has dtype {}, but must be bool, or floats to add to the scores; for ones and "
          "zeros, pass mask != 0",
          Handle(array.dtype()));
  }
  // np.where(visible, 0, -np.inf) gives float64.
  const innertile_type type = SumsInF32(array.type()) ? array.type() : INNERTILE_F32;
  return {array.As(type), type};
}

Array ForEachHead(nb::handle value, const char* name, int64_t heads) {
  if (value.is_none()) return {};
  const Array array(value, name);
  if (!IsFloat(array.dtype()) && !PyArray_ISINTEGER(array.get())) {
    Raise(PyExc_TypeError, "{} has dtype {}, but must be real", name, Handle(array.dtype()));
  }
  if (array.rank() != 1 || array.size(0) != heads) {
    Raise(PyExc_ValueError, "{} has shape {}, but must have a value for each of q's {} heads", name,
          ToTuple(array.shape()), heads);
  }
  return array.ContiguousAs(DtypeOf(INNERTILE_F32));
}

const float* ValuesOf(const Array& array) {
  return array ? static_cast<const float*>(array.data()) : nullptr;
}

}  // namespace

nb::object AttendToArrays(nb::handle q, nb::handle k, nb::handle v, nb::handle mask, bool causal,
                          nb::handle scale, nb::handle softcap, nb::handle alibi, nb::handle sinks,
                          nb::handle out, nb::handle out_dtype) {
  const Input queries = Floats(q, "q");
  const Input keys = Cache(k, "k");
  const Input values = Cache(v, "v");
  const Input masks = Mask(mask);
  const Attention attention(queries.View(), keys.View(), values.View(),
                            masks.array ? std::optional(masks.View()) : std::nullopt);

  innertile_attention_problem problem = innertile_attention_problem_init();
  problem.causal = static_cast<int32_t>(causal);
  if (!scale.is_none()) problem.scale = Finite(scale, "scale");
  if (!softcap.is_none()) {
    problem.softcap = Finite(softcap, "softcap");
    if (problem.softcap <= 0) {
      Raise(PyExc_ValueError, "softcap is {!r}, but must be above 0, or None", softcap);
    }
  }
  const Array slopes = ForEachHead(alibi, "alibi", attention.heads());
  const Array sink_scores = ForEachHead(sinks, "sinks", attention.heads());
  problem.alibi = ValuesOf(slopes);
  problem.sinks = ValuesOf(sink_scores);

  Result result({.out = out, .out_dtype = out_dtype}, INNERTILE_F32);
  const Array& written = result.Prepare(
      attention.shape(),
      {&queries.array, &keys.array, &values.array, &masks.array, &slopes, &sink_scores});
  attention.Run(problem, Input{written, written.type()}.View());
  return result.Finish();
}

}  // namespace innertile::python
