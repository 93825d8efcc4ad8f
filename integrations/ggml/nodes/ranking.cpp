#include "ggml/nodes/ranking.h"

#include <algorithm>

#include "ggml/service.h"

namespace innertile::ggml {
namespace {

constexpr int32_t kDescending = 1;
constexpr int64_t kLongestRow = 1024;

// Keys rise as values fall, and hold the index in their low half. NaN has a place in this order
// too.
uint64_t KeyOf(uint32_t bits, uint32_t index) {
  const uint32_t falling = (bits >> 31) != 0 ? bits : bits ^ 0x7fffffff;
  return uint64_t{falling} << 32 | index;
}

}  // namespace

std::optional<Ranking> RankingOf(const Tensor& node) {
  if (TheHost().op_desc(&node) != std::string_view(kArgsort.name) ||
      !TheService().Takes(kArgsort, node))
    return std::nullopt;
  const int64_t columns = node.sizes()[0];
  const Extents shape = {columns, ArrayOf(&node).Count() / columns, 1, 1};
  const std::optional<Array> x = ArrayOf(node.sources()[0]).Reshaped(shape);
  const std::optional<Array> out = ArrayOf(&node).Reshaped(shape);
  const bool is_served = x && x->type == INNERTILE_F32 && x->IsRegular() && out &&
                         out->type == INNERTILE_I32 && out->IsRegular() &&
                         node.params()[0] == kDescending && columns <= kLongestRow;
  return is_served ? std::optional(Ranking{*x, *out, columns}) : std::nullopt;
}

void Rank(const Ranking& ranking) {
  const auto [columns, rows, planes, batches] = ranking.x.sizes;
  std::array<uint64_t, kLongestRow> keys;
  for (int64_t row = 0; row < rows; ++row) {
    const auto* values = reinterpret_cast<const uint32_t*>(ranking.x.Slice(1, row, 1).data);
    for (uint32_t i = 0; i < columns; ++i) keys[i] = KeyOf(values[i], i);
    std::partial_sort(keys.begin(), keys.begin() + ranking.wanted, keys.begin() + columns);
    std::copy_n(keys.begin(), ranking.wanted,
                reinterpret_cast<uint32_t*>(ranking.out.Slice(1, row, 1).data));
  }
}

}  // namespace innertile::ggml
