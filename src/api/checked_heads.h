// The checks that all operations on arrays of [batch][head][row][column] share.
#ifndef INNERTILE_API_CHECKED_HEADS_H_
#define INNERTILE_API_CHECKED_HEADS_H_

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <utility>

#include "api/footprint.h"
#include "innertile/innertile.h"
#include "plan/attention_shape.h"
#include "plan/rows/row_array.h"

namespace innertile {

struct HeadsShape {
  int64_t batches;
  int64_t heads;
  int64_t rows;
  int64_t columns;
};

// The bytes that one argument covers. The default is none.
struct Memory {
  std::string_view name;
  std::string_view field = ".data";
  const void* data = nullptr;
  Footprint footprint;

  void RequirePresent() const;
  void RequireApart(const Memory& other) const;
  void RequireApart(std::span<const Memory> others) const;
  static Memory OfScratch(const void* scratch, int64_t bytes) {
    return {"scratch", "", scratch, Footprint(bytes)};
  }
};

// Each must be from 0 to INT32_MAX.
void CheckCounts(std::initializer_list<std::pair<std::string_view, int64_t>> counts);
void RequireAtMost(int64_t most, std::string_view name, int64_t size, std::string_view operation);

// Gives how many heads or batches an array has that may have fewer than `whole`.
int64_t CheckedDivisor(int64_t given, std::string_view name, int64_t whole,
                       std::string_view whole_name);

// `others` names the types that the caller takes beside f32, f16 and bf16.
void RequireFloat(innertile_type type, std::string_view name, std::string_view operation,
                  std::string_view others = "");

inline innertile_heads_input AsInput(const innertile_heads_output& out) {
  return {out.data, out.type, out.batch_stride, out.head_stride, out.row_stride, out.column_stride};
}

// These fill in `memory` too. A stride along a dimension of one element means nothing, so it is
// replaced. The second takes only f32, f16 and bf16.
HeadsView CheckedHeads(const innertile_heads_input& given, std::string_view name, HeadsShape shape,
                       Memory& memory);
RowArray CheckedRows(const innertile_heads_input& given, std::string_view name, HeadsShape shape,
                     Memory& memory, std::string_view operation);

// Whether each element of one is that of the other, so that an operation may work in place.
inline bool AreTheSame(const RowArray& first, const RowArray& second) {
  return first.data == second.data && first.type == second.type && first.strides == second.strides;
}

}  // namespace innertile

#endif  // INNERTILE_API_CHECKED_HEADS_H_
