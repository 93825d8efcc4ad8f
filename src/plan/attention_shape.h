// Attention as the caller asks for it, without its addresses and values.
//
// The query heads that share a head of K and V are the rows of one product. Those rows are numbered
// [query][head of the group], so that a tile's rows see nearly the same keys.
#ifndef INNERTILE_PLAN_ATTENTION_SHAPE_H_
#define INNERTILE_PLAN_ATTENTION_SHAPE_H_

#include <cstdint>

#include "model/block_format.h"
#include "model/element.h"

namespace innertile {

inline constexpr int64_t kDeepestAttention = 1024;

// An array of [batch][head][row][column]. Strides count bytes.
struct HeadsView {
  Element type;               // kNone for a block format, or for an absent mask
  const BlockFormat* format;  // or null
  int64_t batch_stride;
  int64_t head_stride;
  int64_t row_stride;
  int64_t column_stride;  // 1 for a block format

  [[nodiscard]] int64_t Offset(int64_t batch, int64_t head, int64_t row) const {
    return batch * batch_stride + head * head_stride + row * row_stride;
  }
  [[nodiscard]] int64_t UnitBytes() const { return format == nullptr ? Bytes(type) : 1; }
  [[nodiscard]] int64_t RowBytes(int64_t columns) const {
    return format == nullptr ? columns * Bytes(type) : columns / format->values * format->bytes;
  }
};

struct AttentionShape {
  int64_t batches;
  int64_t heads;
  int64_t queries;
  int64_t keys;
  int64_t depth;
  int64_t value_depth;
  int64_t kv_heads;
  int64_t kv_batches;
  int64_t mask_heads;
  int64_t mask_batches;
  int64_t cache_size;  // the rows of K and V
  HeadsView q;
  HeadsView k;
  HeadsView v;
  HeadsView out;
  HeadsView mask;
  bool causal;

  [[nodiscard]] int64_t Group() const { return heads / kv_heads; }
  [[nodiscard]] int64_t GroupRows() const { return queries * Group(); }
};

}  // namespace innertile

#endif  // INNERTILE_PLAN_ATTENTION_SHAPE_H_
