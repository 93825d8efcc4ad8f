// Attention in C++.
#ifndef INNERTILE_ATTENTION_HPP_
#define INNERTILE_ATTENTION_HPP_

#include <cstdint>
#include <optional>
#include <span>

#include "innertile/core.hpp"
#include "innertile/heads.hpp"
#include "innertile/innertile.h"

namespace innertile {

// innertile_attention_problem says what these mean.
struct AttentionOptions {
  std::optional<Heads> mask = {};  // a size of 1 broadcasts
  bool causal = false;
  std::optional<float> scale = {};
  float softcap = 0;
  // A value for each head, or none.
  std::span<const float> alibi = {};
  std::span<const float> sinks = {};
  int32_t threads = 0;
  const char* name = nullptr;
};

// Attention whose sizes agree, for Job and the C functions. It owns none of its operands.
class AttentionProblem : public innertile_attention_problem {
 public:
  AttentionProblem(const Heads& query, const Heads& key, const Heads& value, const Heads& result,
                   const AttentionOptions& options = {})
      : innertile_attention_problem(innertile_attention_problem_init()) {
    using internal::CheckSize;
    batches = query.batches;
    heads = query.heads;
    queries = query.rows;
    depth = query.columns;
    kv_batches = key.batches;
    kv_heads = key.heads;
    keys = key.rows;
    value_depth = value.columns;
    q = query.Input();
    k = key.Sized("k", kv_batches, kv_heads, keys, depth).Input();
    v = value.Sized("v", kv_batches, kv_heads, keys, value_depth).Input();
    out = result.Sized("out", batches, heads, queries, value_depth).Output("out");
    // To the C interface, 0 means as many.
    if (kv_batches == 0) CheckSize("k.batches", 0, batches);
    if (kv_heads == 0) CheckSize("k.heads", 0, heads);
    if (const std::optional<Heads>& given = options.mask) {
      if (given->batches != 1) CheckSize("mask.batches", given->batches, batches);
      if (given->heads != 1) CheckSize("mask.heads", given->heads, heads);
      if (given->rows != 1) CheckSize("mask.rows", given->rows, queries);
      if (given->columns != 1) CheckSize("mask.columns", given->columns, keys);
      mask = given->Input();
      mask_batches = given->batches;
      mask_heads = given->heads;
    }
    causal = options.causal ? 1 : 0;
    scale = options.scale.value_or(scale);
    softcap = options.softcap;
    alibi = ForEachHead("alibi.size()", options.alibi);
    sinks = ForEachHead("sinks.size()", options.sinks);
    threads = options.threads;
    name = options.name;
  }

 private:
  const float* ForEachHead(const char* size_name, std::span<const float> values) const {
    if (values.empty()) return nullptr;
    internal::CheckSize(size_name, std::ssize(values), heads);
    return values.data();
  }
};

inline void Attention(const innertile_attention_problem& problem) {
  internal::Check(innertile_attention(&problem));
}

inline void Attention(const Heads& q, const Heads& k, const Heads& v, const Heads& out,
                      const AttentionOptions& options = {}) {
  Attention(AttentionProblem(q, k, v, out, options));
}

}  // namespace innertile

#endif  // INNERTILE_ATTENTION_HPP_
