// Row steps, the convolution and the recurrence read and write arrays of up to four dimensions, a
// few rows at a time. Their plans are simple enough to keep the addresses too.
#ifndef INNERTILE_PLAN_ROWS_ROW_ARRAY_H_
#define INNERTILE_PLAN_ROWS_ROW_ARRAY_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "model/element.h"

namespace innertile {

// Strides count bytes.
struct Rows {
  std::byte* data;
  int64_t row_stride;
  int64_t column_stride = sizeof(float);
  Element type = Element::kF32;

  // Whether row kernels can work on them where they lie.
  [[nodiscard]] bool ArePlain() const {
    return type == Element::kF32 && column_stride == sizeof(float);
  }
  [[nodiscard]] Rows From(int64_t row, int64_t column = 0) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride, type};
  }
  [[nodiscard]] Rows Transposed() const { return {data, column_stride, row_stride, type}; }
};

enum Dimension : uint8_t { kColumns, kRows, kHeads, kBatches };
using ByDimension = std::array<int64_t, 4>;

struct RowArray {
  std::byte* data;
  Element type;  // kNone if it is absent
  ByDimension strides;

  [[nodiscard]] bool Exists() const { return type != Element::kNone; }
  [[nodiscard]] Rows At(int64_t batch, int64_t head) const {
    return {data + batch * strides[kBatches] + head * strides[kHeads], strides[kRows],
            strides[kColumns], type};
  }
  [[nodiscard]] bool IsPlain() const { return Rows{data, 0, strides[kColumns], type}.ArePlain(); }
};

}  // namespace innertile

#endif  // INNERTILE_PLAN_ROWS_ROW_ARRAY_H_
