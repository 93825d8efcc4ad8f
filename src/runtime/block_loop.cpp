#include "runtime/block_loop.h"

#include <algorithm>

#include "plan/knob.h"

namespace innertile {
namespace {

// Equally spaced runs of bytes.
struct Runs {
  const std::byte* first;
  int64_t count;
  int64_t bytes;
  int64_t stride;
};

PrefetchArgs SpreadOver(const Runs& runs, int64_t turns) {
  const int64_t turns_per_run = std::max<int64_t>(turns / runs.count, 1);
  return {.next = runs.first,
          .run_end = runs.first + runs.bytes,
          .run_bytes = runs.bytes,
          .run_stride = runs.stride,
          .step = CeilDiv(runs.bytes, turns_per_run)};
}

// A prefetch waits for its page's translation. Asked for together, the runs' translations overlap.
void TouchRuns(const PrefetchArgs& runs, int64_t count) {
  for (int64_t run = 0; run < count; ++run) {
    __builtin_prefetch(runs.next + run * runs.run_stride, 0, 2);
    __builtin_prefetch(runs.run_end - 1 + run * runs.run_stride, 0, 2);
  }
}

PrefetchArgs NoPrefetch(const void* anywhere) {
  const auto* address = static_cast<const std::byte*>(anywhere);
  return {.next = address, .run_end = address + 1};
}

Factor One(Element type) {
  if (type == Element::kF64) return {.f64 = 1};
  return type == Element::kF32 ? Factor{.f32 = 1} : Factor{.i32 = 1};
}

// Where kernels find the panels of a block.
struct Panels {
  const std::byte* first;
  int64_t step_stride;
  int64_t panel_stride;
};

Range Next(int64_t begin, int64_t size, int64_t end) {
  return {begin, std::min(begin + size, end)};
}

class BlockLoop {
 public:
  BlockLoop(const Routine& routine, const Region& region, std::byte* scratch)
      : routine_(routine), plan_(routine.plan), region_(region), scratch_(scratch) {}

  void Run() {
    const Region& all = region_;
    for (int64_t row = all.rows.begin; row < all.rows.end; row += plan_.block_rows) {
      rows_ = Next(row, plan_.block_rows, all.rows.end);
      for (int64_t column = all.columns.begin; column < all.columns.end; column = columns_.end) {
        columns_ = Next(column, plan_.block_columns, all.columns.end);
        // Even with no depth there is one block, since the epilogue still applies.
        depth_.end = all.depth.begin;
        do {
          depth_ = Next(depth_.end, plan_.block_depth, all.depth.end);
          MultiplyBlock();
        } while (depth_.end < all.depth.end);
      }
    }
  }

 private:
  [[nodiscard]] const std::byte* RhsAt(int64_t k, int64_t column) const {
    if (plan_.weights != nullptr) {
      return region_.rhs + plan_.weights->Offset(k, column / plan_.panel_width);
    }
    return region_.rhs +
           (k * plan_.rhs.row_stride + column * plan_.rhs.column_stride) * Bytes(plan_.rhs.type);
  }

  [[nodiscard]] Panels RhsInPlace() const {
    const std::byte* first = RhsAt(depth_.begin, columns_.begin);
    if (plan_.weights != nullptr) {
      return {first, plan_.weights->unit_bytes, plan_.weights->PanelBytes(depth_.Size())};
    }
    const int64_t bytes = Bytes(plan_.rhs.type);
    const bool dots = plan_.choice.rhs_access == RhsAccess::kDots;
    return {first, plan_.rhs.row_stride * bytes,
            (dots ? plan_.rhs.column_stride : plan_.panel_width) * bytes};
  }

  [[nodiscard]] Panels PackRhs(Range columns) const {
    const std::byte* source = RhsAt(depth_.begin, columns.begin);
    const int64_t units = plan_.Units(depth_.Size());
    const int64_t bytes = Bytes(plan_.rhs.type);
    Panels panels = {scratch_, plan_.rhs_unit_bytes, units * plan_.rhs_unit_bytes};
    if (plan_.weights == nullptr) {
      // A line between panels keeps their rows in different cache sets.
      panels.panel_stride = RoundUp(panels.panel_stride + kCacheLine, kCacheLine);
      const RelayoutArgs args = {source,
                                 plan_.rhs.column_stride * bytes,
                                 plan_.rhs.row_stride * bytes,
                                 scratch_,
                                 panels.step_stride,
                                 panels.panel_stride,
                                 columns.Size(),
                                 depth_.Size()};
      routine_.pack_rhs(&args);
      return panels;
    }
    const int64_t all_units = units * CeilDiv(columns.Size(), plan_.panel_width);
    if (plan_.IsQuantized()) {
      const BlockArgs args = {.from = source, .to = scratch_, .blocks = all_units};
      routine_.expand(&args);
    } else {
      const int64_t values = all_units * plan_.weights->unit_bytes / bytes;
      const RelayoutArgs args = {source, bytes, 0, scratch_, 0, kCacheLine, values, 1};
      routine_.pack_rhs(&args);
    }
    return panels;
  }

  [[nodiscard]] int64_t Turns(int64_t rows) const {
    return CeilDiv(rows, plan_.tile_rows) * CeilDiv(columns_.Size(), plan_.tile_columns) *
           (depth_.Size() / routine_.turn_depth);
  }

  [[nodiscard]] PrefetchArgs PrefetchNextRhs() const {
    Range columns = columns_;
    Range depth = Next(depth_.end, plan_.block_depth, region_.depth.end);
    if (depth.Size() == 0) {
      columns = Next(columns_.end, plan_.block_columns, region_.columns.end);
      depth = Next(region_.depth.begin, plan_.block_depth, region_.depth.end);
      if (columns.Size() == 0) return NoPrefetch(this);
    }
    const int64_t bytes = Bytes(plan_.rhs.type);
    Runs runs = {RhsAt(depth.begin, columns.begin), depth.Size(), columns.Size() * bytes,
                 plan_.rhs.row_stride * bytes};
    if (plan_.weights != nullptr) {
      runs.count = 1;
      runs.bytes =
          CeilDiv(columns.Size(), plan_.panel_width) * plan_.weights->PanelBytes(depth.Size());
      runs.stride = runs.bytes;
    } else if (plan_.choice.rhs_access == RhsAccess::kDots || plan_.rhs.column_stride != 1) {
      runs = {runs.first, columns.Size(), depth.Size() * bytes, plan_.rhs.column_stride * bytes};
    }
    return SpreadOver(runs, Turns(rows_.Size()));
  }

  [[nodiscard]] int64_t LhsRowStride() const {
    return plan_.lhs_access == LhsAccess::kShared ? plan_.lhs_pitch
                                                  : plan_.lhs.row_stride * Bytes(plan_.lhs.type);
  }

  [[nodiscard]] const std::byte* LhsAt(int64_t row) const {
    const int64_t offset = plan_.lhs_access == LhsAccess::kShared
                               ? plan_.Units(depth_.begin) * plan_.lhs_unit_bytes
                               : depth_.begin * plan_.lhs.column_stride * Bytes(plan_.lhs.type);
    return region_.lhs + row * LhsRowStride() + offset;
  }

  // While so many rows are multiplied, fetches as many that follow them.
  [[nodiscard]] PrefetchArgs PrefetchLhsAfter(int64_t rows) const {
    const int64_t bytes = Bytes(plan_.lhs.type);
    Runs runs = {nullptr, rows, depth_.Size() * bytes + kCacheLine, LhsRowStride()};
    if (plan_.lhs_access == LhsAccess::kShared) {
      runs.bytes = plan_.Units(depth_.Size()) * plan_.lhs_unit_bytes;
    } else if (plan_.lhs.column_stride != 1) {
      runs = {nullptr, depth_.Size(), rows * bytes + kCacheLine, plan_.lhs.column_stride * bytes};
    }
    return SpreadOver(runs, Turns(rows));
  }

  void AimStore() {
    StoreArgs& store = args_.store;
    const bool first = depth_.begin == region_.depth.begin;
    const bool last = depth_.end == region_.depth.end;
    const bool in_out = plan_.sums_in_out || plan_.depth_splits > 1;
    std::byte* sums = scratch_ + plan_.sums_scratch_offset;
    if (last || in_out) {
      store = *region_.store;
      MoveDown(store, rows_.begin, Bytes(plan_.acc));
      store.out += columns_.begin * store.column_stride;
      for (const std::byte** vector : {&store.weight_scale, &store.scale, &store.bias}) {
        if (*vector != nullptr && !plan_.choice.swapped)
          *vector += columns_.begin * Bytes(plan_.acc);
      }
    } else {
      store = StoreOfSums(routine_, sums, plan_.sums_pitch);
    }
    if (!last) {
      store.steps &= ~kNeedsFinish;
      store.bias = nullptr;
      store.activation = 0;
    }
    if (first) return;
    if (last && !in_out) {
      store.steps |= kNeedsFinish;
      store.partials = sums;
      store.partial_row_stride = plan_.sums_pitch;
      store.partial_count = 1;
    } else {
      store.steps |= kPlusBetaC;
      store.beta = One(plan_.acc);
    }
  }

  void Sweep(Routine::Stretch stretch, Range columns, const Panels& panels, int64_t rows) {
    args_.rhs = panels.first;
    args_.rhs_step_stride = panels.step_stride;
    args_.rhs_panel_stride = panels.panel_stride;
    args_.first_column = columns.begin - columns_.begin;
    args_.columns = columns.Size();
    routine_.multiply[stretch][rows](&args_);
  }

  [[nodiscard]] Panels From(int64_t column) const {
    Panels rest = panels_;
    rest.first += (column - columns_.begin) / plan_.panel_width * panels_.panel_stride;
    return rest;
  }

  void MultiplyRows(int64_t count) {
    const Range tiles = {columns_.begin, std::min(columns_.end, routine_.tiles_end)};
    while (count > 0) {
      // The last two tiles share their rows evenly, since a short tile is slow.
      int64_t rows = std::min<int64_t>(count, plan_.tile_rows);
      if (count > rows && count < 2 * rows) rows = (count + 1) / 2;
      if (tiles.Size() > 0) Sweep(Routine::kTiles, tiles, panels_, rows);
      if (columns_.end > routine_.tiles_end) {
        const Range panels = {routine_.tiles_end, routine_.panels_end};
        const Range edge = {routine_.panels_end, columns_.end};
        if (panels.Size() > 0) Sweep(Routine::kPanels, panels, From(panels.begin), rows);
        if (edge.Size() > 0) Sweep(Routine::kEdge, edge, edge_, rows);
      }
      args_.lhs += rows * args_.lhs_row_stride;
      MoveDown(args_.store, rows, Bytes(plan_.acc));
      count -= rows;
    }
  }

  void MultiplyBlock() {
    panels_ = plan_.choice.rhs_access == RhsAccess::kPacked ? PackRhs(columns_) : RhsInPlace();
    if (columns_.end > routine_.panels_end) {
      edge_ = routine_.packs_edge ? PackRhs({routine_.panels_end, columns_.end})
                                  : From(routine_.panels_end);
    }
    AimStore();
    args_.depth = depth_.Size();
    args_.prefetch = plan_.choice.streaming && KNOB(pf, 1) ? PrefetchNextRhs() : NoPrefetch(this);
    args_.lhs = LhsAt(rows_.begin);
    args_.lhs_row_stride = LhsRowStride();
    if (plan_.lhs_access != LhsAccess::kPacked && !plan_.prefetches_lhs) {
      MultiplyRows(rows_.Size());
      return;
    }
    const int64_t group = plan_.lhs_pack_rows;
    const PrefetchArgs prefetch = plan_.prefetches_lhs ? PrefetchLhsAfter(group) : PrefetchArgs{};
    for (int64_t row = rows_.begin; row < rows_.end;) {
      const int64_t left = rows_.end - row;
      const int64_t rows =
          left > group && left < 2 * group ? (left + 1) / 2 : std::min(left, group);
      if (plan_.lhs_access == LhsAccess::kPacked) {
        std::byte* packed = scratch_ + plan_.lhs_scratch_offset;
        PackLhsRows(routine_, LhsAt(row), rows, depth_.Size(), packed, plan_.lhs_pitch);
        args_.lhs = packed;
        args_.lhs_row_stride = plan_.lhs_pitch;
      }
      row += rows;
      if (plan_.prefetches_lhs) {
        args_.prefetch = prefetch;
        args_.prefetch.next = LhsAt(row);
        args_.prefetch.run_end = args_.prefetch.next + prefetch.run_bytes;
 if ( plan_.lhs.column_stride == 1) TouchRuns(args_.prefetch, group);
      }
      MultiplyRows(rows);
    }
  }

  const Routine& routine_;
  const Plan& plan_;
  const Region& region_;
  std::byte* scratch_;

  // The block at hand.
  Range rows_;
  Range columns_;
  Range depth_;
  Panels panels_;
  Panels edge_;
  MultiplyArgs args_;
};

}  // namespace

void MultiplyRegion(const Routine& routine, const Region& region, std::byte* scratch) {
  BlockLoop(routine, region, scratch).Run();
}

StoreArgs StoreOfSums(const Routine& routine, std::byte* sums, int64_t row_stride) {
  return {.out = sums,
          .row_stride = row_stride,
          .column_stride = Bytes(routine.plan.acc),
          .finish = routine.finish_sums};
}

void MoveDown(StoreArgs& store, int64_t rows, int64_t epilogue_bytes) {
  store.out += rows * store.row_stride;
  if ((store.steps & kNeedsFinish) == 0) return;
  if (store.row_offsets != nullptr) store.row_offsets += rows;
  if (store.partials != nullptr) store.partials += rows * store.partial_row_stride;
  if ((store.steps & kVectorsPerRow) == 0) return;
  if (store.scale != nullptr) store.scale += rows * epilogue_bytes;
  if (store.bias != nullptr) store.bias += rows * epilogue_bytes;
}

void PackLhsRows(const Routine& routine, const std::byte* first, int64_t rows, int64_t depth,
                 std::byte* packed, int64_t pitch) {
  const View& lhs = routine.plan.lhs;
  const RelayoutArgs args = {.source = first,
                             .source_width_stride = lhs.column_stride * Bytes(lhs.type),
                             .source_depth_stride = lhs.row_stride * Bytes(lhs.type),
                             .packed = packed,
                             .step_stride = pitch,
                             .panel_stride = kCacheLine,
                             .width = depth,
                             .depth = rows};
  routine.pack_lhs(&args);
}

}  // namespace innertile
