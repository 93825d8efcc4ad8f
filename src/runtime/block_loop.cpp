#include "runtime/block_loop.h"

#include <algorithm>

#include "plan/sharing.h"
#include "runtime/prefetch.h"

namespace innertile {
namespace {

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

Panels CallersPanels(const Plan& plan, const std::byte* first) {
  const int64_t bytes = Bytes(plan.rhs.type);
  const bool dots = plan.choice.rhs_access == RhsAccess::kDots;
  return {first, plan.rhs.row_stride * bytes,
          (dots ? plan.rhs.column_stride : plan.panel_width) * bytes};
}

// The last two parts share what is left evenly, since a short tile is slow.
int64_t NextShare(int64_t left, int64_t most) {
  return left > most && left < 2 * most ? (left + 1) / 2 : std::min(left, most);
}

class BlockLoop {
 public:
  BlockLoop(const Routine& routine, const Region& region, std::byte* scratch)
      : routine_(routine), plan_(routine.plan), region_(region), scratch_(scratch) {}

  void Run() {
    const Region& all = region_;
    for (int64_t row = all.rows.begin; row < all.rows.end; row += plan_.block_rows) {
      rows_ = BlockFrom(row, plan_.block_rows, all.rows.end);
      for (int64_t column = all.columns.begin; column < all.columns.end; column = columns_.end) {
        columns_ = BlockFrom(column, plan_.block_columns, all.columns.end);
        // Even with no depth there is one block, since the epilogue still applies.
        depth_.end = all.depth.begin;
        do {
          depth_ = BlockFrom(depth_.end, plan_.block_depth, all.depth.end);
          MultiplyBlock();
        } while (depth_.end < all.depth.end);
      }
    }
  }

 private:
  [[nodiscard]] int64_t UnitAt(int64_t k, int64_t column) const {
    return plan_.weights->Unit(k, column / plan_.weights->panel_width);
  }

  [[nodiscard]] PlanePosition Position() const {
    return plan_.weights->PositionOf(UnitAt(depth_.begin, columns_.begin));
  }

  // For a format, the place in the first plane.
  [[nodiscard]] const std::byte* RhsAt(int64_t k, int64_t column) const {
    if (plan_.weights != nullptr) {
      const WeightsLayout& weights = *plan_.weights;
      return region_.rhs + UnitAt(k, column) / weights.Planes() * weights.unit_bytes;
    }
    return region_.rhs +
           (k * plan_.rhs.row_stride + column * plan_.rhs.column_stride) * Bytes(plan_.rhs.type);
  }

  [[nodiscard]] Panels RhsInPlace() const {
    if (plan_.IsQuantized()) return {region_.rhs};
    const std::byte* first = RhsAt(depth_.begin, columns_.begin);
    if (plan_.weights != nullptr) {
      return {first, plan_.weights->unit_bytes, plan_.weights->PanelBytes(depth_.Size())};
    }
    return CallersPanels(plan_, first);
  }

  [[nodiscard]] Panels SharedPanels(int64_t k, int64_t column) const {
    return {region_.rhs + SharedPanelOffset(plan_, k, column), plan_.rhs_unit_bytes,
            plan_.PanelPitch(plan_.block_depth)};
  }

  [[nodiscard]] Panels PackRhs(Range columns) const {
    const std::byte* source = RhsAt(depth_.begin, columns.begin);
    const int64_t units = plan_.Units(depth_.Size());
    const int64_t bytes = Bytes(plan_.rhs.type);
    Panels panels = {scratch_, plan_.rhs_unit_bytes, units * plan_.rhs_unit_bytes};
    if (plan_.weights == nullptr) {
      panels.panel_stride = plan_.PanelPitch(depth_.Size());
      PackRhsPanels(routine_, source, depth_.Size(), columns.Size(), scratch_, panels.panel_stride);
      return panels;
    }
    const int64_t all_units = units * CeilDiv(columns.Size(), plan_.panel_width);
    if (plan_.IsQuantized()) {
      const BlockArgs args = {
          .from = region_.rhs, .to = scratch_, .blocks = all_units, .position = Position()};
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

  [[nodiscard]] Runs RhsRuns(Range depth, Range columns) const {
    if (plan_.shares_rhs) {
      const Panels panels = SharedPanels(depth.begin, columns.begin);
      return {panels.first, CeilDiv(columns.Size(), plan_.panel_width),
              plan_.Units(depth.Size()) * panels.step_stride, panels.panel_stride};
    }
    const std::byte* first = RhsAt(depth.begin, columns.begin);
    const int64_t bytes = Bytes(plan_.rhs.type);
    if (const WeightsLayout* weights = plan_.weights) {
      const int64_t all =
          CeilDiv(columns.Size(), weights->panel_width) * weights->PanelBytes(depth.Size());
      const int64_t each = all / weights->streams;
      return {first, weights->streams, each, plan_.IsQuantized() ? weights->PlaneBytes() : each};
    }
    if (plan_.choice.rhs_access == RhsAccess::kDots || plan_.rhs.column_stride != 1) {
      return {first, columns.Size(), depth.Size() * bytes, plan_.rhs.column_stride * bytes};
    }
    return {first, depth.Size(), columns.Size() * bytes, plan_.rhs.row_stride * bytes};
  }

  [[nodiscard]] PrefetchArgs PrefetchRhs() const {
    if (plan_.ReadsPlanesOnce()) {
      Runs ahead = RhsRuns(depth_, columns_);
      // The reads of several planes take turns, so each is up to a unit away from its share.
      const int64_t taking_turns = plan_.weights->unit_bytes * 3 / 4 + 2 * kKiB / ahead.count;
      ahead.first += ahead.count == 1 ? 6 * kKiB : taking_turns;
      PrefetchArgs args = SpreadOver(ahead, Turns(rows_.Size()));
      args.into_l1 = ahead.count <= 2 ? 1 : 0;
      return args;
    }
    Range columns = columns_;
    Range depth = BlockFrom(depth_.end, plan_.block_depth, region_.depth.end);
    if (depth.Size() == 0) {
      columns = BlockFrom(columns_.end, plan_.block_columns, region_.columns.end);
      depth = BlockFrom(region_.depth.begin, plan_.block_depth, region_.depth.end);
      if (columns.Size() == 0) return NoPrefetch(this);
    }
    return SpreadOver(RhsRuns(depth, columns), Turns(rows_.Size()));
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

  [[nodiscard]] Runs LhsRuns(int64_t row, int64_t rows) const {
    const int64_t bytes = Bytes(plan_.lhs.type);
    if (plan_.lhs_access == LhsAccess::kShared) {
      return {LhsAt(row), rows, plan_.Units(depth_.Size()) * plan_.lhs_unit_bytes, LhsRowStride()};
    }
    if (plan_.lhs.column_stride == 1)
      return {LhsAt(row), rows, depth_.Size() * bytes + kCacheLine, LhsRowStride()};
    return {LhsAt(row), depth_.Size(), rows * bytes + kCacheLine, plan_.lhs.column_stride * bytes};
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
      const int64_t rows = NextShare(count, plan_.tile_rows);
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
    if (plan_.choice.rhs_access != RhsAccess::kPacked) {
      panels_ = RhsInPlace();
    } else {
      panels_ = plan_.shares_rhs ? SharedPanels(depth_.begin, columns_.begin) : PackRhs(columns_);
    }
    if (columns_.end > routine_.panels_end) {
      edge_ = routine_.packs_edge ? PackRhs({routine_.panels_end, columns_.end})
                                  : From(routine_.panels_end);
    }
    AimStore();
    args_.depth = depth_.Size();
    if (plan_.IsQuantized()) args_.position = Position();
    args_.prefetch = plan_.prefetches_rhs ? PrefetchRhs() : NoPrefetch(this);
    args_.lhs = LhsAt(rows_.begin);
    args_.lhs_row_stride = LhsRowStride();
    args_.lhs_step_stride = plan_.lhs.column_stride * Bytes(plan_.lhs.type);
    if (plan_.lhs_access != LhsAccess::kPacked && !plan_.prefetches_lhs) {
      MultiplyRows(rows_.Size());
      return;
    }
    const int64_t group = plan_.lhs_pack_rows;
    const PrefetchArgs prefetch =
        plan_.prefetches_lhs ? SpreadOver(LhsRuns(0, group), Turns(group)) : PrefetchArgs{};
    for (int64_t row = rows_.begin; row < rows_.end;) {
      const int64_t rows = NextShare(rows_.end - row, group);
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
        if (plan_.lhs.column_stride == 1) TouchRuns(LhsRuns(row, group));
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

void SweepOnce(const Routine& routine, Routine::Stretch stretch, MultiplyArgs& args) {
  const Plan& plan = routine.plan;
  const Panels panels = CallersPanels(plan, args.rhs);
  args.lhs_row_stride = plan.lhs.row_stride * Bytes(plan.lhs.type);
  args.lhs_step_stride = plan.lhs.column_stride * Bytes(plan.lhs.type);
  args.rhs_step_stride = panels.step_stride;
  args.rhs_panel_stride = panels.panel_stride;
  args.depth = plan.depth;
  args.first_column = 0;
  args.columns = plan.columns;
  args.prefetch = NoPrefetch(&args);
  for (int64_t left = plan.rows;;) {
    const int64_t rows = NextShare(left, plan.tile_rows);
    routine.multiply[stretch][rows](&args);
    left -= rows;
    if (left == 0) return;
    args.lhs += rows * args.lhs_row_stride;
    MoveDown(args.store, rows, Bytes(plan.acc));
  }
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

void PackRhsPanels(const Routine& routine, const std::byte* first, int64_t depth, int64_t columns,
                   std::byte* packed, int64_t pitch) {
  const View& rhs = routine.plan.rhs;
  const RelayoutArgs args = {.source = first,
                             .source_width_stride = rhs.column_stride * Bytes(rhs.type),
                             .source_depth_stride = rhs.row_stride * Bytes(rhs.type),
                             .packed = packed,
                             .step_stride = routine.plan.rhs_unit_bytes,
                             .panel_stride = pitch,
                             .width = columns,
                             .depth = depth};
  routine.pack_rhs(&args);
}

}  // namespace innertile
