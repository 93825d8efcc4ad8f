#include "runtime/attention/kv_product.h"

#include <cstring>

namespace innertile {
namespace {

// Kernels write whole multiples of this many columns.
int64_t ColumnStep(const Layout& layout) {
  return layout.blocks == nullptr ? layout.panel.lanes : layout.panel_width;
}

}  // namespace

KvProduct::KvProduct(const AttentionPlan& plan, const KvPlan& cache, const KernelTable& kernels,
                     std::byte* scratch, int64_t lhs_pitch, const StoreArgs& store)
    : plan_(plan),
      cache_(cache),
      kernels_(kernels),
      scratch_(scratch),
      args_{.lhs_row_stride = lhs_pitch, .store = store} {}

void KvProduct::FetchMeanwhile(Runs runs, int64_t heads, int64_t tiles, int64_t keys) {
  const Tiling& tiling = cache_.direct;
  const Layout& layout = tiling.rhs.layout;
  const int64_t columns = cache_.keys_are_columns ? keys : cache_.columns;
  const int64_t depth = cache_.keys_are_columns ? cache_.columns : keys;
  args_.prefetch = staging_prefetch_ = NoPrefetch(this);
  if (runs.count <= 0 || runs.bytes <= 0) return;
  // A transpose takes about as long as one tile, and memory must not stand idle meanwhile.
  if (cache_.keys_are_columns && tiling.rhs.staging == Staging::kRelayout && tiles <= 2) {
    Runs first_half = runs;
    if (runs.count > plan_.target.memory_streams) {
      first_half.count /= 2;
      runs.first += first_half.count * runs.stride;
      runs.count -= first_half.count;
    } else {
      first_half.bytes /= 2;
      runs.first += first_half.bytes;
      runs.bytes -= first_half.bytes;
    }
    const int64_t squares = columns / layout.panel.lanes * (depth * Bytes(layout.panel.type) / 16);
    staging_prefetch_ = SpreadOver(first_half, heads * squares);
  }
  args_.prefetch = SpreadOver(
      runs, heads * tiles * CeilDiv(columns, tiling.TileColumns()) * (depth / layout.turn_depth));
}

void KvProduct::Gather(const std::byte* head, const KvRows& rows, int64_t padded) const {
  const HeadsView& heads = cache_.heads;
  const int64_t bytes = cache_.RowBytes();
  const int64_t unit = heads.UnitBytes();
  const auto row_of = [&](int64_t key) -> int64_t {
    if (key >= rows.count) return -1;
    return rows.table == nullptr ? rows.first + key : rows.table[key];
  };
  // This is far enough for a row to arrive from memory while those before it are copied.
  constexpr int64_t kKeysAhead = 8;
  for (int64_t key = 0; key < padded; ++key) {
    std::byte* to = scratch_ + plan_.scratch.gathered + key * bytes;
    const int64_t row = row_of(key);
    if (row < 0) {
      std::memset(to, 0, bytes);
    } else if (heads.column_stride == unit) {
      const std::byte* ahead =
          head + std::max<int64_t>(row_of(key + kKeysAhead), 0) * heads.row_stride;
      for (int64_t line = 0; line < bytes; line += kCacheLine) __builtin_prefetch(ahead + line);
      std::memcpy(to, head + row * heads.row_stride, bytes);
    } else {
      for (int64_t column = 0; column < cache_.columns; ++column) {
        std::memcpy(to + column * unit,
                    head + row * heads.row_stride + column * heads.column_stride, unit);
      }
    }
  }
}

void KvProduct::TakeRoute(std::optional<Route>& route, const Tiling& tiling, const std::byte* data,
                          int64_t keys) {
  if (!route)
    route = {&tiling, Feed(tiling.rhs, {}, plan_.target.features, kernels_), Sweeper(tiling)};
  route_ = &*route;
  data_ = data;
  keys_ = keys;
  // With one tile of rows no panel is read twice, so each is staged just before, and stays in L1.
  stages_each_tile_ =
      cache_.keys_are_columns && tiling.rhs.IsStaged() && plan_.line_rows <= plan_.tile_rows;
  if (!stages_each_tile_) Stage({0, keys});
}

void KvProduct::Stage(Range keys) {
  const Box box =
      cache_.keys_are_columns ? Box{{0, cache_.columns}, keys} : Box{keys, {0, cache_.columns}};
  const Origin origin = {.data = data_,
                         .upcoming = staging_prefetch_.bytes > 0 ? &staging_prefetch_ : nullptr};
  const Feed& feed = route_->feed;
  panels_ = feed.operand().IsStaged() ? feed.Stage(origin, box, scratch_ + plan_.scratch.staged)
                                      : feed.Block(data_, box, nullptr);
}

void KvProduct::Load(const std::byte* head, const KvRows& rows) {
  // A few keys too many are faster than a ragged edge, and the softmax drops their scores.
  const Operand& direct = cache_.direct.rhs;
  const int64_t padded =
      cache_.keys_are_columns ? RoundUp(rows.count, ColumnStep(direct.layout)) : rows.count;
  const bool has_padding = rows.first + padded <= plan_.problem.cache_size;
  if (rows.table == nullptr && (has_padding || direct.IsStaged())) {
    TakeRoute(direct_, cache_.direct, head + rows.first * cache_.heads.row_stride,
              has_padding ? padded : rows.count);
  } else {
    Gather(head, rows, padded);
    TakeRoute(gathered_, cache_.gathered, scratch_ + plan_.scratch.gathered, padded);
  }
}

void KvProduct::Multiply(const std::byte* lhs, int64_t rows, Range keys, std::byte* out) {
  const Tiling& tiling = *route_->tiling;
  const Layout& layout = tiling.rhs.layout;
  const bool by_keys = cache_.keys_are_columns;
  const int64_t step = ColumnStep(layout);
  const int64_t columns = ((by_keys ? keys.Size() : cache_.columns) + step - 1) & -step;
  args_.lhs = lhs;
  args_.depth = by_keys ? cache_.columns : keys.Size();
  const auto kernel_for = [&](int64_t vectors) {
    return Kernel(static_cast<int>(rows), static_cast<int>(vectors));
  };
  constexpr int64_t kSumBytes = sizeof(float);
  if (stages_each_tile_) {
    for (int64_t done = 0; done < columns; done += tiling.TileColumns()) {
      const int64_t width = std::min(columns - done, tiling.TileColumns());
      Stage(RangeFrom(keys.begin + done, width, keys_));
      args_.store.out = out + done * kSumBytes;
      route_->sweeper.Sweep(panels_, {0, width}, args_, kernel_for);
    }
    return;
  }
  PanelView rhs = panels_;
  rhs.first += by_keys ? (keys.begin >> Log2(layout.panel_width)) * rhs.panel_stride
                       : keys.begin * rhs.cell_stride;
  args_.store.out = out;
  route_->sweeper.Sweep(rhs, {0, columns}, args_, kernel_for);
}

MultiplyFunction* KvProduct::Kernel(int rows, int vectors) {
  MultiplyFunction*& kernel = route_->kernels[vectors][rows];
  const Tiling& tiling = *route_->tiling;
  if (kernel == nullptr)
    kernel = kernels_.Find<MultiplyFunction>(TileKey(tiling, tiling.rhs, rows, vectors));
  return kernel;
}

Runs KvProduct::RunsOf(const std::byte* head, int64_t heads, const KvRows& rows) const {
  const HeadsView& layout = cache_.heads;
  const std::byte* first = head + rows.first * layout.row_stride;
  if (layout.column_stride != layout.UnitBytes()) {
    return {first, cache_.columns * heads, rows.count * layout.UnitBytes(), layout.column_stride};
  }
  const int64_t bytes = cache_.RowBytes() * (layout.head_stride == cache_.RowBytes() ? heads : 1);
  if (bytes != layout.row_stride) return {first, rows.count, bytes, layout.row_stride};
  const int64_t each = rows.count * bytes / plan_.target.memory_streams;
  return {first, plan_.target.memory_streams, each, each};
}

}  // namespace innertile
