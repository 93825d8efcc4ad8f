#include "ggml/nodes/attention.h"

#include <bit>
#include <cmath>
#include <vector>

#include "ggml/service.h"

namespace innertile::ggml {
namespace {

// What innertile_attention() takes.
constexpr int64_t kMostDepth = 1024;
constexpr int64_t kCacheBlockValues = 32;

bool IsCache(const Array& array) {
  const bool has_type =
      array.IsStoredFloat() || innertile_type_block_values(array.type) == kCacheBlockValues;
  return has_type && array.IsRegular() && array.sizes[0] <= kMostDepth;
}

bool IsAbsentOr(innertile_type type, const Tensor* source) {
  return source == nullptr || (ArrayOf(source).type == type && ArrayOf(source).IsRegular());
}

// ALiBi's: a geometric series for as many heads as is a power of two, and then the terms between.
std::vector<float> Slopes(int64_t heads, float max_bias) {
  const auto whole = static_cast<double>(std::bit_floor(static_cast<uint64_t>(heads)));
  std::vector<float> slopes;
  for (int64_t head = 0; head < heads; ++head) {
    const auto index = static_cast<double>(head);
    const double term = index < whole ? index + 1 : index - whole + 0.5;
    slopes.push_back(static_cast<float>(std::exp2(-max_bias * term / whole)));
  }
  return slopes;
}

}  // namespace

std::optional<Attention> AttentionOf(const Tensor& node) {
  const Operation& operation = TheOperations().attention;
  if (TheOperations().Of(node) != &operation || !TheService().Takes(operation, node))
    return std::nullopt;
  const auto sources = node.sources();
  const Tensor* sinks = SourceAt(node, operation.sinks);
  const Tensor* rows = SourceAt(node, operation.rows);
  if (!IsAbsentOr(INNERTILE_F16, sources[3]) || !IsAbsentOr(INNERTILE_F32, sinks) ||
      !IsAbsentOr(INNERTILE_I32, rows)) {
    return std::nullopt;
  }
  const Attention attention = {.q = ArrayOf(sources[0]),
                               .k = ArrayOf(sources[1]),
                               .v = ArrayOf(sources[2]),
                               .mask = ArrayOf(sources[3]),
                               .sinks = ArrayOf(sinks),
                               .rows = ArrayOf(rows),
                               .d = ArrayOf(&node),
                               .scale = node.FloatParam(0),
                               .max_bias = node.FloatParam(1),
                               .softcap = node.FloatParam(2),
                               .name = sources[1]->root().name()};
  const Array& k = attention.k;
  const Array& v = attention.v;
  const auto is_float = [](const Array& array) { return array.IsFloat() && array.IsRegular(); };
  const bool is_served = is_float(attention.q) && is_float(attention.d) && IsCache(k) &&
                         IsCache(v) && k.sizes[2] == v.sizes[2] && k.sizes[3] == v.sizes[3];
  return is_served ? std::optional(attention) : std::nullopt;
}

innertile_status Attend(const Attention& attention, const Threads& threads) {
  const auto& [q, k, v, mask, sinks, rows, d, scale, max_bias, softcap, name] = attention;
  innertile_attention_problem problem = innertile_attention_problem_init();
  problem.batches = q.sizes[3];
  problem.heads = q.sizes[2];
  problem.queries = q.sizes[1];
  problem.keys = k.sizes[1];
  problem.depth = k.sizes[0];
  problem.value_depth = v.sizes[0];
  problem.kv_heads = k.sizes[2];
  problem.kv_batches = k.sizes[3];
  problem.q = q.Input();
  problem.k = k.Input();
  problem.v = v.Input();
  problem.out = d.Swapped(1, 2).Output();
  problem.mask = mask.Input();
  problem.mask_heads = mask.sizes[2];
  problem.mask_batches = mask.sizes[3];
  problem.scale = scale;
  problem.softcap = softcap;
  const std::vector<float> slopes = Slopes(max_bias > 0 ? problem.heads : 0, max_bias);
  if (!slopes.empty()) problem.mask_slopes = slopes.data();
  problem.sinks = reinterpret_cast<const float*>(sinks.data);
  if (rows.data != nullptr) {
    problem.keys = rows.sizes[0];
    problem.cache_rows = reinterpret_cast<const int32_t*>(rows.data);
    problem.cache_rows_stride = rows.Steps()[1];
    problem.cache_size = k.sizes[1];
  }
  threads.LendTo(problem);
  problem.name = name;
  return innertile_attention(&problem);
}

}  // namespace innertile::ggml
