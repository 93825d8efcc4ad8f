// The view that attention and the recurrent layers take in C++.
#ifndef INNERTILE_HEADS_HPP_
#define INNERTILE_HEADS_HPP_

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

#include "innertile/core.hpp"
#include "innertile/innertile.h"

namespace innertile {

// A view of [batches][heads][rows][columns] that owns nothing. It starts with no gaps; its strides
// may then be changed, and count as in innertile_heads_input. For a mask, bool stands for u8.
class Heads {
 public:
  template <typename T>
  Heads(T* data, int64_t batches, int64_t heads, int64_t rows, int64_t columns)
      : Heads(
            internal::TypeOf<std::conditional_t<std::is_same_v<const T, const bool>, uint8_t, T>>(),
            data, batches, heads, rows, columns, columns) {
    is_writable_ = !std::is_const_v<T>;
  }
  // A matrix stands for one head of one batch.
  template <typename T>
  Heads(Matrix<T> matrix)  // NOLINT(*-explicit-*): calls take a Matrix as it is.
      : Heads(matrix.data, 1, 1, matrix.rows, matrix.columns) {
    row_stride = matrix.row_stride;
    column_stride = matrix.column_stride;
  }
  // A K or V whose rows are runs of blocks. `columns` counts values.
  Heads(innertile_type format, const std::byte* blocks, int64_t batches, int64_t heads,
        int64_t rows, int64_t columns)
      : Heads(format, blocks, batches, heads, rows, columns,
              columns / 32 * innertile_type_block_bytes(format)) {}

  int64_t batches;
  int64_t heads;
  int64_t rows;
  int64_t columns;
  int64_t batch_stride;
  int64_t head_stride;
  int64_t row_stride;
  int64_t column_stride = 1;

 private:
  friend class AttentionProblem;
  friend class CausalConvProblem;
  friend class LinearAttentionProblem;

  Heads(innertile_type type, const void* data, int64_t batches, int64_t heads, int64_t rows,
        int64_t columns, int64_t row_stride)
      : batches(batches),
        heads(heads),
        rows(rows),
        columns(columns),
        batch_stride(heads * rows * row_stride),
        head_stride(rows * row_stride),
        row_stride(row_stride),
        type_(type),
        data_(data) {}

  // A single row or column stands for all, as a mask needs.
  [[nodiscard]] innertile_heads_input Input() const {
    return {data_,
            type_,
            batch_stride,
            head_stride,
            rows == 1 ? 0 : row_stride,
            columns == 1 ? 0 : column_stride};
  }

  [[nodiscard]] innertile_heads_output Output(const char* name) const {
    if (!is_writable_)
      throw Error(INNERTILE_INVALID_ARGUMENT, std::string(name) + " must be writable");
    return {const_cast<void*>(data_), type_, batch_stride, head_stride, row_stride, column_stride};
  }

  // This throws unless the view has these sizes.
  [[nodiscard]] const Heads& Sized(const char* name, int64_t own_batches, int64_t own_heads,
                                   int64_t own_rows, int64_t own_columns) const {
    const auto check = [name](const char* field, int64_t size, int64_t expected) {
      if (size != expected)
        internal::CheckSize((std::string(name) + field).c_str(), size, expected);
    };
    check(".batches", batches, own_batches);
    check(".heads", heads, own_heads);
    check(".rows", rows, own_rows);
    check(".columns", columns, own_columns);
    return *this;
  }

  innertile_type type_;
  const void* data_;
  bool is_writable_ = false;
};

}  // namespace innertile

#endif  // INNERTILE_HEADS_HPP_
