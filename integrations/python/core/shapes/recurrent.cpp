#include "python/core/shapes/recurrent.h"

#include <algorithm>

namespace innertile::python {
namespace {

void RequireRank(const Heads& heads, const char* name, size_t least, const char* meaning) {
  if (heads.shape.size() >= least) return;
  Raise(PyExc_ValueError, "{} has shape {}, but must be {}", name, ToTuple(heads.shape), meaning);
}

// The shape of `heads`, with `sizes` in the place of its last `count` axes.
std::vector<npy_intp> Ending(const Heads& heads, size_t count,
                             std::initializer_list<npy_intp> sizes) {
  std::vector<npy_intp> shape = heads.shape;
  shape.resize(shape.size() - count);
  shape.insert(shape.end(), sizes);
  return shape;
}

}  // namespace

void RequireShape(const Heads& heads, const char* name, Shape shape, const char* meaning) {
  if (heads.type == 0 || std::ranges::equal(heads.shape, shape)) return;
  Raise(PyExc_ValueError, "{} has shape {}, but must be {}, which is {}", name,
        ToTuple(heads.shape), meaning, ToTuple(shape));
}

void LinearAttention::CheckShapes() const {
  constexpr const char* kKeys = "[..., key_heads, tokens, depth]";
  RequireRank(q, "q", kHead, kKeys);
  RequireRank(v, "v", kHead, "[..., heads, tokens, value_depth]");
  const int64_t key_heads = q.size(kHead), heads = v.size(kHead), depth = q.size(kColumn);
  const auto keys = Ending(v, kHead, {key_heads, v.size(kRow), depth});
  RequireShape(q, "q", keys, "[..., key_heads, tokens, depth] with v's batch and tokens");
  RequireShape(k, "k", keys, kKeys);
  if (key_heads == 0 ? heads != 0 : heads % key_heads != 0) {
    Raise(PyExc_ValueError, "v has {} heads, which is no multiple of q's {}", heads, key_heads);
  }
  const auto states = Ending(v, kRow, {v.size(kColumn), depth});
  RequireShape(state, "state", states, "[..., heads, value_depth, depth]");
  RequireShape(initial_state, "initial_state", states, "[..., heads, value_depth, depth]");
  const auto gates = Ending(v, kColumn, {});
  RequireShape(beta, "beta", gates, "[..., heads, tokens]");
  RequireShape(step, "step", gates, "[..., heads, tokens]");
  if (log_decay.shape.size() == v.shape.size()) {
    RequireShape(log_decay, "log_decay", Ending(v, kColumn, {depth}),
                 "[..., heads, tokens, depth]");
  } else {
    RequireShape(log_decay, "log_decay", gates, "[..., heads, tokens]");
  }
}

void LinearAttention::Run(innertile_linear_attention_problem problem, const Heads& out) const {
  const bool by_column = log_decay.shape.size() == v.shape.size();
  const Heads decays = by_column ? log_decay : log_decay.WithAxis(kColumn);
  const Heads betas = beta.WithAxis(kColumn), steps = step.WithAxis(kColumn);
  const Calls calls(out, {&q, &k, &v, &state, &initial_state, &decays, &betas, &steps});
  problem.batches = calls.batches();
  problem.heads = v.size(kHead);
  problem.key_heads = q.size(kHead);
  problem.tokens = v.size(kRow);
  problem.depth = q.size(kColumn);
  problem.value_depth = v.size(kColumn);
  problem.decays_by_column = static_cast<int32_t>(by_column);
  calls.Make([&](int64_t call) {
    problem.q = calls.Part(q, call);
    problem.k = calls.Part(k, call);
    problem.v = calls.Part(v, call);
    problem.log_decay = calls.Part(decays, call);
    problem.beta = calls.Part(betas, call);
    problem.step = calls.Part(steps, call);
    problem.initial_state = calls.Part(initial_state, call);
    problem.state = calls.Part<innertile_heads_output>(state, call);
    problem.out = calls.Part<innertile_heads_output>(out, call);
    return innertile_linear_attention(&problem);
  });
}

void CausalConv::CheckShapes() const {
  RequireRank(x, "x", kRow, "[..., tokens, channels]");
  RequireRank(w, "w", kRow, "[channels, taps]");
  const int64_t channels = x.size(kColumn), taps = w.size(kColumn);
  RequireShape(w, "w", std::vector{channels, taps}, "[channels, taps]");
  if (taps == 0) Raise(PyExc_ValueError, "w has no taps, but needs at least one");
  RequireShape(bias, "bias", std::vector{channels}, "[channels]");
  const auto states = Ending(x, kRow, {channels, taps - 1});
  RequireShape(state, "state", states, "[..., channels, taps - 1]");
  RequireShape(initial_state, "initial_state", states, "[..., channels, taps - 1]");
}

void CausalConv::Run(innertile_causal_conv_problem problem, const Heads& out) const {
  const Heads from = x.WithAxis(kHead), to = out.WithAxis(kHead);
  const Heads past = initial_state.WithAxis(kHead), kept = state.WithAxis(kHead);
  const Calls calls(to, {&from, &past, &kept});
  problem.batches = calls.batches();
  problem.tokens = x.size(kRow);
  problem.channels = x.size(kColumn);
  problem.taps = w.size(kColumn);
  problem.w = w.Describe(0, 0);
  problem.bias = bias.Describe(0, 0);
  calls.Make([&](int64_t call) {
    problem.x = calls.Part(from, call);
    problem.initial_state = calls.Part(past, call);
    problem.state = calls.Part<innertile_heads_output>(kept, call);
    problem.out = calls.Part<innertile_heads_output>(to, call);
    return innertile_causal_conv(&problem);
  });
}

}  // namespace innertile::python
