// Method::kPanels, on one thread:
//
//   for each block of rows, and of depth:     stage the lhs, if it needs it
//     for each block of columns:              stage the rhs; it stays in L2
//       for each tile of rows:                sweep the columns that the triangle has there
//
// Which way a sum takes to the result depends only on its tile, never on the region.
#include <algorithm>
#include <array>

#include "runtime/matmul/composed_product.h"
#include "runtime/matmul/factor.h"
#include "runtime/operands/complex_relayout.h"
#include "runtime/operands/storage_code.h"

namespace innertile {
namespace {

// Of a row of the sums that kernels do not store themselves: two of the widest panels.
constexpr int64_t kBufferRowBytes = 512;

template <typename N>
class PanelLoop {
 public:
  PanelLoop(const ComposedProduct& product, const ComposedRegion& region, std::byte* scratch)
      : plan_(product),
        region_(region),
        scratch_(scratch),
        to_(region.to),
        log2_panel_(Log2(static_cast<int>(product.tile_columns))),
        log2_vector_(Log2(product.intrinsic->lanes / kParts)) {
    // Kernels have only a real alpha.
    if (to_.alpha.imaginary != 0) std::swap(to_.alpha, rhs_factor_);
    args_.rhs_step_stride = product.tile_columns * N::kBytes;
    args_.rhs_panel_stride = product.panel_pitch;
    args_.prefetch = NoPrefetch(this);
    args_.store = {.column_stride = N::kBytes / kParts, .finish = product.finish};
  }

  void Run() {
    const Range tiles = TilesThatTouch(region_.row_tiles, region_.columns);
    for (tiles_.end = tiles.begin; tiles_.end < tiles.end;) {
      tiles_ = RangeFrom(tiles_.end, plan_.block_row_tiles, tiles.end);
      Range columns = TouchedColumns(plan_.triangle, plan_.RowsOf(tiles_), region_.columns);
      columns = {PanelBelow(columns.begin), std::min(PanelAbove(columns.end), region_.columns.end)};
      to_.beta = region_.to.beta;
      // Even with no depth there is one block, since beta still applies.
      depth_.end = region_.depth.begin;
      do {
        depth_ = RangeFrom(depth_.end, plan_.block_depth, region_.depth.end);
        FindLhs();
        for (columns_.end = columns.begin; columns_.end < columns.end;) {
          columns_ = RangeFrom(columns_.end, plan_.block_columns, columns.end);
          MultiplyBlock();
        }
        to_.beta = {1, 0};
      } while (depth_.end < region_.depth.end);
    }
  }

 private:
  static constexpr int kParts = N::kIsComplex ? 2 : 1;

  [[nodiscard]] int64_t PanelBelow(int64_t column) const { return column & -plan_.tile_columns; }
  [[nodiscard]] int64_t PanelAbove(int64_t column) const {
    return PanelBelow(column + plan_.tile_columns - 1);
  }

  [[nodiscard]] Range TilesThatTouch(Range tiles, Range columns) const {
    const auto tile_of = [&](int64_t row) {
      const int64_t last = plan_.row_tiles - 1;
      return row >= plan_.FirstRowOf(last) ? last : row / plan_.tile_rows;
    };
    if (plan_.triangle == Triangle::kLower && columns.begin > 0) {
      tiles.begin = std::max(tiles.begin, tile_of(columns.begin));
    } else if (plan_.triangle == Triangle::kUpper) {
      tiles.end = std::min(tiles.end, tile_of(columns.end - 1) + 1);
    }
    return tiles;
  }

  void FindLhs() {
    const Source& source = plan_.lhs;
    const Range rows = plan_.RowsOf(tiles_);
    lhs_first_row_ = rows.begin;
    lhs_ = region_.lhs + rows.begin * source.width_stride + depth_.begin * source.depth_stride;
    args_.lhs_row_stride = source.width_stride;
    args_.lhs_step_stride = source.depth_stride;
    args_.depth = kParts * depth_.Size();
    if (plan_.lhs_access != LhsAccess::kStaged) return;
    std::byte* staged = scratch_ + plan_.lhs_offset;
    if (plan_.type == Element::kC128) {
      StageWideRows(plan_, lhs_, depth_.Size(), rows.Size(), staged);
    } else {
      Relayout(plan_.lhs_relayout, source, lhs_, depth_.Size(), rows.Size(), Form::kAlongDepth,
               staged, 0, plan_.lhs_pitch);
    }
    lhs_ = staged;
    args_.lhs_row_stride = plan_.lhs_pitch;
  }

  void StageRhs() const {
    const Source& source = plan_.rhs;
    const std::byte* first =
        region_.rhs + depth_.begin * source.depth_stride + columns_.begin * source.width_stride;
    if constexpr (N::kIsComplex) {
      StageComplexPanels<N>(plan_, first, depth_.Size(), columns_.Size(), rhs_factor_, scratch_);
    } else {
      Relayout(plan_.rhs_relayout, source, first, depth_.Size(), columns_.Size(), Form::kPanels,
               scratch_, args_.rhs_step_stride, plan_.panel_pitch);
    }
  }

  // The columns begin at a vector, and `origin` is the one at the store's address.
  void Sweep(int64_t rows, Range columns, int64_t origin) {
    while (columns.Size() > 0) {
      const int64_t offset = columns.begin - PanelBelow(columns.begin);
      int64_t count = std::min(columns.Size(), plan_.tile_columns - offset);
      const int64_t vectors = ((count - 1) >> log2_vector_) + 1;
      if (count == plan_.tile_columns) count = PanelBelow(columns.Size());
      args_.rhs = scratch_ + ((columns.begin - columns_.begin) >> log2_panel_) * plan_.panel_pitch +
                  offset * N::kBytes;
      args_.first_column = kParts * (columns.begin - origin);
      args_.columns = kParts * count;
      plan_.multiply[vectors - 1][rows - 1](&args_);
      columns.begin += count;
    }
  }

  void StoreByKernels(const RowWriter<N>& writer, Range rows, Range columns) {
    const bool scales_first = N::kIsComplex && to_.beta.imaginary != 0;
    for (int64_t row = rows.begin; scales_first && row < rows.end; ++row)
      writer.Scale(row, columns);
    args_.store.out = to_.At(rows.begin, 0);
    args_.store.row_stride = to_.row_stride;
    args_.store.flags = flags_;
    Sweep(rows.Size(), columns, 0);
  }

  void StoreThroughBuffer(const RowWriter<N>& writer, Range rows, Range columns) {
    alignas(kCacheLine) std::array<std::byte, kMostTileRows * kBufferRowBytes> buffer;
    args_.store.out = buffer.data();
    args_.store.row_stride = kBufferRowBytes;
    args_.store.flags = 0;
    const int64_t vector = int64_t{1} << log2_vector_;
    for (int64_t column = columns.begin & -vector; column < columns.end;) {
      const Range piece = {column,
                           std::min(PanelBelow(column) + kBufferRowBytes / N::kBytes, columns.end)};
      Sweep(rows.Size(), {column, (piece.end + vector - 1) & -vector}, column);
      for (int64_t i = 0; i < rows.Size(); ++i) {
        writer.Write(rows.begin + i, piece, &buffer[i * kBufferRowBytes]);
      }
      column = piece.end;
    }
  }

  void MultiplyRows(const RowWriter<N>& writer, Range rows) {
    const Range touched = TouchedColumns(plan_.triangle, rows, columns_);
    if (to_.column_stride != N::kBytes) return StoreThroughBuffer(writer, rows, touched);
    // Whole panels that are clear of the diagonal.
    Range clear = touched;
    if (plan_.triangle == Triangle::kLower) {
      clear.end = std::clamp(PanelBelow(rows.begin), touched.begin, touched.end);
    } else if (plan_.triangle == Triangle::kUpper) {
      clear.begin = std::clamp(PanelAbove(rows.end), touched.begin, touched.end);
    }
    if (touched.begin < clear.begin) StoreThroughBuffer(writer, rows, {touched.begin, clear.begin});
    if (clear.Size() > 0) StoreByKernels(writer, rows, clear);
    if (clear.end < touched.end) StoreThroughBuffer(writer, rows, {clear.end, touched.end});
  }

  void MultiplyBlock() {
    StageRhs();
    const RowWriter<N> writer(to_);
    const double beta = to_.beta.imaginary == 0 ? to_.beta.real : 1;
    flags_ = (to_.alpha.real != 1 ? kTimesAlpha : 0) | (beta != 0 ? kPlusBetaC : 0) |
             (beta == 1 ? kBetaIsOne : 0);
    args_.store.alpha = FactorOf(to_.alpha.real, N::kPartType);
    args_.store.beta = FactorOf(beta, N::kPartType);
    // A run may begin anywhere in its first line.
    Runs next_rows = {nullptr, plan_.tile_rows, depth_.Size() * N::kBytes + kCacheLine,
                      args_.lhs_row_stride};
    const int64_t turns = (columns_.Size() >> log2_panel_) * (args_.depth / kStepsPerTurn);
    const PrefetchArgs pace = plan_.prefetches_lhs ? SpreadOver(next_rows, turns) : PrefetchArgs{};
    const Range tiles = TilesThatTouch(tiles_, columns_);
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      const Range rows = plan_.RowsOf({tile, tile + 1});
      args_.lhs = lhs_ + (rows.begin - lhs_first_row_) * args_.lhs_row_stride;
      if (plan_.prefetches_lhs) {
        next_rows.first = args_.lhs + rows.Size() * args_.lhs_row_stride;
        args_.prefetch = pace;
        args_.prefetch.next = next_rows.first;
        TouchRuns(next_rows);
      }
      MultiplyRows(writer, rows);
    }
  }

  const ComposedProduct& plan_;
  const ComposedRegion& region_;
  std::byte* scratch_;
  Destination to_;  // for the block of depth at hand
  Complex rhs_factor_ = {1, 0};
  int log2_panel_;
  int log2_vector_;

  // The cache block at hand.
  Range tiles_;
  Range columns_;
  Range depth_;
  const std::byte* lhs_;
  int64_t lhs_first_row_;
  int64_t flags_;
  MultiplyArgs args_;
};

}  // namespace

ComposedLoop* PanelLoopFor(Element type) {
  return VisitNumbers(type, []<typename N>(N) -> ComposedLoop* {
    return [](const ComposedProduct& product, const ComposedRegion& region, std::byte* scratch) {
      PanelLoop<N>(product, region, scratch).Run();
    };
  });
}

}  // namespace innertile
