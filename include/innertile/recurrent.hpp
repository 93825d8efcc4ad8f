// Linear attention and the causal convolution in C++.
#ifndef INNERTILE_RECURRENT_HPP_
#define INNERTILE_RECURRENT_HPP_

#include <cstdint>
#include <optional>
#include <span>

#include "innertile/core.hpp"
#include "innertile/heads.hpp"
#include "innertile/innertile.h"

namespace innertile {

// innertile_linear_attention_problem says what these mean.
struct LinearAttentionOptions {
  // These three have a row for each token, and one column. log_decay may have `depth` instead.
  std::optional<Heads> log_decay = {};
  std::optional<Heads> beta = {};
  std::optional<Heads> step = {};
  std::optional<float> scale = {};
  std::optional<Heads> initial_state = {};
  int32_t threads = 0;
  const char* name = nullptr;
};

// Linear attention whose sizes agree, for Job and the C functions. It owns none of its operands.
class LinearAttentionProblem : public innertile_linear_attention_problem {
 public:
  LinearAttentionProblem(const Heads& query, const Heads& key, const Heads& value,
                         const Heads& kept, const Heads& result,
                         const LinearAttentionOptions& options = {})
      : innertile_linear_attention_problem(innertile_linear_attention_problem_init()) {
    batches = query.batches;
    key_heads = query.heads;
    tokens = query.rows;
    depth = query.columns;
    heads = value.heads;
    value_depth = value.columns;
    // To the C interface, 0 means as many.
    if (key_heads == 0) internal::CheckSize("q.heads", 0, heads);
    q = query.Input();
    k = key.Sized("k", batches, key_heads, tokens, depth).Input();
    v = value.Sized("v", batches, heads, tokens, value_depth).Input();
    state = kept.Sized("state", batches, heads, value_depth, depth).Output("state");
    out = result.Sized("out", batches, heads, tokens, value_depth).Output("out");
    const bool by_column = options.log_decay && options.log_decay->columns != 1;
    decays_by_column = by_column ? 1 : 0;
    log_decay = IfGiven("log_decay", options.log_decay, tokens, by_column ? depth : 1);
    beta = IfGiven("beta", options.beta, tokens, 1);
    step = IfGiven("step", options.step, tokens, 1);
    initial_state = IfGiven("initial_state", options.initial_state, value_depth, depth);
    scale = options.scale.value_or(scale);
    threads = options.threads;
    name = options.name;
  }

 private:
  [[nodiscard]] innertile_heads_input IfGiven(const char* field, const std::optional<Heads>& given,
                                              int64_t rows, int64_t columns) const {
    if (!given) return {};
    return given->Sized(field, batches, heads, rows, columns).Input();
  }
};

inline void LinearAttention(const innertile_linear_attention_problem& problem) {
  internal::Check(innertile_linear_attention(&problem));
}

inline void LinearAttention(const Heads& q, const Heads& k, const Heads& v, const Heads& state,
                            const Heads& out, const LinearAttentionOptions& options = {}) {
  LinearAttention(LinearAttentionProblem(q, k, v, state, out, options));
}

// innertile_causal_conv_problem says what these mean.
struct CausalConvOptions {
  std::optional<Heads> state = {};
  std::span<const float> bias = {};  // a value for each channel, or none
  innertile_activation activation = INNERTILE_ACTIVATION_NONE;
  std::optional<Heads> initial_state = {};
  int32_t threads = 0;
  const char* name = nullptr;
};

// A convolution whose sizes agree, for Job and the C functions. It owns none of its operands. Each
// view has one head, so without batches it may be a Matrix.
class CausalConvProblem : public innertile_causal_conv_problem {
 public:
  CausalConvProblem(const Heads& input, const Heads& weights, const Heads& result,
                    const CausalConvOptions& options = {})
      : innertile_causal_conv_problem(innertile_causal_conv_problem_init()) {
    batches = input.batches;
    tokens = input.rows;
    channels = input.columns;
    taps = weights.columns;
    x = input.Sized("x", batches, 1, tokens, channels).Input();
    w = weights.Sized("w", 1, 1, channels, taps).Input();
    out = result.Sized("out", batches, 1, tokens, channels).Output("out");
    if (const std::optional<Heads>& given = options.state)
      state = given->Sized("state", batches, 1, channels, taps - 1).Output("state");
    if (const std::optional<Heads>& given = options.initial_state)
      initial_state = given->Sized("initial_state", batches, 1, channels, taps - 1).Input();
    if (!options.bias.empty()) {
      internal::CheckSize("bias.size()", std::ssize(options.bias), channels);
      bias = Heads(options.bias.data(), 1, 1, 1, channels).Input();
    }
    activation = options.activation;
    threads = options.threads;
    name = options.name;
  }
};

inline void CausalConv(const innertile_causal_conv_problem& problem) {
  internal::Check(innertile_causal_conv(&problem));
}

inline void CausalConv(const Heads& x, const Heads& w, const Heads& out,
                       const CausalConvOptions& options = {}) {
  CausalConv(CausalConvProblem(x, w, out, options));
}

}  // namespace innertile

#endif  // INNERTILE_RECURRENT_HPP_
