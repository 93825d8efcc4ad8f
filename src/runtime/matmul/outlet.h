// An outlet is an output with its code looked up, as a feed is for an operand. Kernels do the
// arithmetic of every store. The outlet aims them, and where they cannot reach C by themselves, as
// on a triangle's diagonal, it lends them a buffer and copies the wanted elements in and out. So
// the bits of a result do not depend on the way that it took.
#ifndef INNERTILE_RUNTIME_MATMUL_OUTLET_H_
#define INNERTILE_RUNTIME_MATMUL_OUTLET_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "plan/catalogue.h"
#include "plan/tiling.h"
#include "runtime/kernel_table.h"
#include "runtime/numbers.h"

namespace innertile {

// These move a store down by rows, or to the right by columns. A value of its scale or its bias has
// `value_bytes`. The first moves the fields that only finish kernels read.
void MoveFinishingDown(StoreArgs& store, int64_t rows, int64_t value_bytes);
inline void MoveDown(StoreArgs& store, int64_t rows, int64_t value_bytes) {
  store.out += rows * store.row_stride;
  if ((store.flags & kNeedsFinish) != 0) MoveFinishingDown(store, rows, value_bytes);
}
void MoveRight(StoreArgs& store, int64_t columns, int64_t value_bytes);

class Outlet {
 public:
  Outlet() = default;
  Outlet(const Tiling& tiling, const KernelTable& kernels, const Factors& factors);

  [[nodiscard]] const Factors& factors() const { return factors_; }
  // The store into C, but for its addresses.
  [[nodiscard]] const StoreArgs& store() const { return store_; }
  // Sets a store to write sums as they are, over what was there.
  void AimAtSums(std::byte* sums, int64_t pitch, StoreArgs& store) const {
    std::memset(&store, 0, offsetof(StoreArgs, matrices));
    store.out = sums;
    store.row_stride = pitch;
    store.column_stride = sum_bytes_;
    store.finish = finish_sums_;
  }

  // Applies the activation that the kernels left out, while their results are still in the cache.
  void Activate(const StoreArgs& store, int64_t rows, int64_t columns) const {
    if (store.activation != 0 && (store.flags & kNeedsFinish) == 0)
      activate_(&store, rows, columns);
  }

  // The columns of these rows that kernels must compute, out to whole vectors.
  [[nodiscard]] Range Touched(Range rows, Range columns) const {
    const Range wanted = coverage_.ColumnsOf(rows, columns);
    return {std::max(wanted.begin & -lanes_, columns.begin),
            std::min((wanted.end + lanes_ - 1) & -lanes_, columns.end)};
  }

  // Stores one tile of rows of a buffered output whose first element is at `c`. It aims `store` so
  // that its first column is columns.begin, and calls put(some of the columns), which must have
  // kernels store those. Columns beyond the output's last go only to the buffer.
  template <typename Put>
  void StoreBuffered(std::byte* c, Range rows, Range columns, StoreArgs& store,
                     const Put& put) const {
    const Range touched = Touched(rows, columns);
    if ((store.flags & kBetaIsComplex) != 0) ApplyComplexBeta(c, rows, touched);
    const Range clear = ClearOfBuffer(rows, touched);
    const int64_t row_stride = store.row_stride;
    Buffer buffer;
    for (Range piece = {0, touched.begin}; piece.end < std::min(touched.end, columns_);) {
      piece.begin = piece.end;
      if (piece.begin == clear.begin && clear.Size() > 0) {
        piece.end = clear.end;
        store.out = c + rows.begin * row_stride + columns.begin * sum_bytes_;
        put(piece);
        continue;
      }
      piece.end = std::min((piece.begin & -panel_) + buffer_columns_,
                           piece.begin < clear.begin ? clear.begin : touched.end);
      if ((store.flags & kPlusBetaC) != 0) CopyIn(c, rows, piece, buffer);
      store.out = buffer.data() - (piece.begin - columns.begin) * sum_bytes_;
      store.row_stride = kBufferRowBytes;
      put(piece);
      store.row_stride = row_stride;
      CopyOut(buffer, rows, piece, c);
    }
  }

  // Stores one row of sums, which begin at columns.begin, through a finish kernel. `whole` is aimed
  // at the output's first element, or with `is_c` false, at plain sums of the same shape.
  void FinishRow(const StoreArgs& whole, bool is_c, int64_t row, Range columns,
                 const std::byte* sums) const;

  // Folds two rows of sums, each `columns` long, into one row of the output, which replaces the
  // first.
  void FoldRows(std::byte* first, const std::byte* second, int64_t columns) const;

 private:
  // A row of the buffer holds two of the widest panels.
  static constexpr int64_t kBufferRowBytes = 512;
  struct alignas(kCacheLine) Buffer : std::array<std::byte, kMostTileRows * kBufferRowBytes> {};

  // The columns that kernels store straight to C: whole panels that are clear of the diagonal.
  [[nodiscard]] Range ClearOfBuffer(Range rows, Range touched) const {
    if (!is_contiguous_) return {};
    touched.end = std::min(touched.end, columns_);
    if (coverage_.triangle == Triangle::kLower) {
      touched.end = std::min(touched.end, (rows.begin << coverage_.log2_parts) & -panel_);
    } else if (coverage_.triangle == Triangle::kUpper) {
      touched.begin =
          std::max(touched.begin, ((rows.end << coverage_.log2_parts) + panel_ - 1) & -panel_);
    }
    return touched.Size() > 0 ? touched : Range{};
  }
  template <typename Visit>
  void ForEachWantedRun(std::byte* c, Range rows, Range columns, const Visit& visit) const;
  void CopyIn(std::byte* c, Range rows, Range columns, Buffer& buffer) const;
  void CopyOut(const Buffer& buffer, Range rows, Range columns, std::byte* c) const;
  void ApplyComplexBeta(std::byte* c, Range rows, Range columns) const;

  StoreArgs store_;
  FinishFunction* finish_sums_;
  ActivateFunction* activate_;
  Factors factors_;
  Conjugates conjugates_;
  Coverage coverage_;
  Fold fold_;
  bool is_buffered_;
  bool is_contiguous_;
  bool clears_imaginary_diagonal_;
  int64_t columns_;
  int64_t sum_bytes_;
  int64_t number_stride_;  // in bytes, along a row of C
  int64_t lanes_;
  int64_t panel_;
  int64_t buffer_columns_;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_MATMUL_OUTLET_H_
