#include "python/core/torch/attention.h"

#include <optional>

#include "python/core/arrays/promotion.h"
#include "python/core/shapes/attention.h"
#include "python/core/torch/tensor.h"
#include "python/core/torch/threads.h"

namespace innertile::python {
namespace {

Heads View(const TorchTensor& tensor, const char* name, bool may_be_boolean = false) {
  innertile_type type = tensor.type();
  if (may_be_boolean && type == 0 && tensor.IsBoolean()) {
    type = INNERTILE_U8;
  } else if (!SumsInF32(type)) {
    Raise(PyExc_TypeError, "{} is {}, which attention cannot take", name, tensor.dtype());
  }
  return {tensor.data(), type, tensor.shape(), tensor.strides()};
}

}  // namespace

nb::object AttendToTensors(nb::handle q, nb::handle k, nb::handle v, nb::handle mask,
                           nb::handle sinks, bool causal, float scale, uintptr_t team_entry,
                           int32_t threads) {
  const TorchTensor queries(q, "q"), keys(k, "k"), values(v, "v");
  std::optional<TorchTensor> masks, sink_scores;
  if (!mask.is_none()) masks.emplace(mask, "mask");
  const Attention attention(View(queries, "q"), View(keys, "k"), View(values, "v"),
                            masks ? std::optional(View(*masks, "mask", true)) : std::nullopt);
  const TorchTensor::Sizes& shape = attention.shape();
  if (shape.size() != 4) Raise(PyExc_ValueError, "q, k and v must have 4 dimensions");

  innertile_attention_problem problem = innertile_attention_problem_init();
  problem.causal = static_cast<int32_t>(causal);
  problem.scale = scale;
  if (!sinks.is_none()) {
    sink_scores = TorchTensor(sinks, "sinks").ContiguousAs(INNERTILE_F32);
    if (sink_scores->shape() != TorchTensor::Sizes{attention.heads()}) {
      Raise(PyExc_ValueError, "the sinks have shape {}, but there are {} heads",
            ToTuple(sink_scores->shape()), attention.heads());
    }
    problem.sinks = static_cast<const float*>(sink_scores->data());
  }
  TorchThreads team(team_entry, threads);
  team.LendTo(problem);

  const TorchTensor y = queries.NewEmpty({shape[0], shape[2], shape[1], shape[3]});
  const int64_t row = shape[1] * shape[3];
  attention.Run(problem, {y.data(), queries.type(), shape, {shape[2] * row, shape[3], row, 1}});
  return y.object();
}

}  // namespace innertile::python
