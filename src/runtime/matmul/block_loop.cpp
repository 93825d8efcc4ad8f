#include "runtime/matmul/block_loop.h"

#include <algorithm>

#include "runtime/matmul/factor.h"

namespace innertile {
namespace {

// The last two parts share what is left evenly, since a short tile is slow. Each but the very last
// is a multiple of `multiple`, a power of two.
int64_t NextShare(int64_t left, int64_t most, int64_t multiple = 1) {
  if (left <= most || left >= 2 * most) return std::min(left, most);
  return ((left + 1) / 2 + multiple - 1) & -multiple;
}

// Rows are best cut where a panel of the lhs ends, and where a kernel is full.
int64_t RowMultiple(const LinkedPlan& plan) {
  return plan.tiling.lhs.layout.panel_width << plan.log2_row_step;
}

class BlockLoop {
 public:
  BlockLoop(const LinkedPlan& plan, const Region& region, std::byte* scratch)
      : plan_(plan),
        tiling_(plan.tiling),
        blocking_(plan.blocking),
        region_(region),
        scratch_(scratch) {}

  void Run() {
    const Region& all = region_;
    for (int64_t row = all.rows.begin; row < all.rows.end; row += blocking_.rows) {
      rows_ = RangeFrom(row, blocking_.rows, all.rows.end);
      for (int64_t column = all.columns.begin; column < all.columns.end; column = columns_.end) {
        columns_ = RangeFrom(column, blocking_.columns, all.columns.end);
        // Even with no depth there is one block, since the epilogue still applies.
        depth_.end = all.depth.begin;
        do {
          depth_ = RangeFrom(depth_.end, blocking_.depth, all.depth.end);
          MultiplyBlock();
        } while (depth_.end < all.depth.end);
      }
    }
  }

 private:
  // Of the kernels' inner loops, for so many rows of the block at hand.
  [[nodiscard]] int64_t Turns(int64_t rows) const {
    return CeilDiv(rows, tiling_.tile_rows) * CeilDiv(columns_.Size(), tiling_.TileColumns()) *
           (depth_.Size() / tiling_.rhs.layout.turn_depth);
  }

  [[nodiscard]] PrefetchArgs PrefetchNextBlock() const {
    Box next = {RangeFrom(depth_.end, blocking_.depth, region_.depth.end), columns_};
    if (next.depth.Size() == 0) {
      next = {RangeFrom(region_.depth.begin, blocking_.depth, region_.depth.end),
              RangeFrom(columns_.end, blocking_.columns, region_.columns.end)};
      if (next.width.Size() == 0) return NoPrefetch(this);
    }
    return SpreadOver(plan_.rhs.RunsOf(region_.rhs, next), Turns(rows_.Size()));
  }

  [[nodiscard]] Runs LhsRuns(int64_t first_row) const {
    Runs runs =
        plan_.lhs.RunsOf(region_.lhs, {depth_, {first_row, first_row + blocking_.lhs_group_rows}});
    runs.bytes += kCacheLine;  // since a run may begin anywhere in its first line
    return runs;
  }

  [[nodiscard]] PrefetchArgs Prefetch() const {
    switch (blocking_.prefetching) {
      case Prefetching::kNextRows:
        return SpreadOver(LhsRuns(rows_.begin), Turns(blocking_.lhs_group_rows));
      case Prefetching::kNextBlock:
        return PrefetchNextBlock();
      case Prefetching::kJustAhead:
        return plan_.rhs.JustAhead(region_.rhs, {depth_, columns_}, Turns(rows_.Size()));
      default:
        return NoPrefetch(this);
    }
  }

  // Sums wait between blocks of depth, in C or in scratch, and the last block applies the epilogue.
  void AimStore() {
    StoreArgs& store = args_.store;
    const bool first = depth_.begin == region_.depth.begin;
    const bool last = depth_.end == region_.depth.end;
    const bool in_out = blocking_.sums_in_out || blocking_.depth_splits > 1;
    const int64_t sum_bytes = Bytes(tiling_.acc);
    std::byte* sums = scratch_ + plan_.scratch.sums_offset;
    if (last || in_out) {
      store = *region_.store;
      MoveDown(store, rows_.begin, sum_bytes);
      store.out += columns_.begin * store.column_stride;
      for (const std::byte** vector : {&store.weight_scale, &store.scale, &store.bias}) {
        if (*vector != nullptr && !tiling_.swapped) *vector += columns_.begin * sum_bytes;
      }
    } else {
      store = StoreOfSums(plan_, sums);
    }
    if (!last) {
      store.flags &= ~kNeedsFinish;
      store.bias = nullptr;
      store.activation = 0;
    }
    if (first) return;
    if (last && !in_out) {
      store.flags |= kNeedsFinish;
      store.partials = sums;
      store.partial_row_stride = plan_.scratch.sums_pitch;
      store.partial_count = 1;
    } else {
      store.flags |= kPlusBetaC | kBetaIsOne;
      store.beta = FactorOf(1, tiling_.acc);
    }
  }

  void Sweep(LinkedPlan::Stretch stretch, Range columns, const Panels& panels, int64_t rows) {
    args_.rhs = panels.first;
    args_.rhs_step_stride = panels.cell_stride;
    args_.rhs_panel_stride = panels.panel_stride;
    args_.first_column = columns.begin - columns_.begin;
    args_.columns = columns.Size();
    plan_.Multiply(stretch, rows, args_);
  }

  [[nodiscard]] Panels PanelsFrom(int64_t column) const {
    Panels rest = panels_;
    rest.first += (column - columns_.begin) / tiling_.rhs.layout.panel_width * panels_.panel_stride;
    return rest;
  }

  void MultiplyRows(Range all) {
    const int panel_rows = tiling_.lhs.layout.panel_width;
    const Panels lhs =
        plan_.lhs.Block(region_.lhs, {depth_, all}, scratch_ + plan_.scratch.lhs_offset);
    args_.lhs = lhs.first;
    args_.lhs_row_stride = lhs.panel_stride;
    args_.lhs_step_stride = lhs.cell_stride;
    const Range tiles = {columns_.begin, std::min(columns_.end, plan_.tiles_end)};
    for (int64_t left = all.Size(); left > 0;) {
      const int64_t rows = NextShare(left, tiling_.tile_rows, RowMultiple(plan_));
      if (tiles.Size() > 0) Sweep(LinkedPlan::kTiles, tiles, panels_, rows);
      if (columns_.end > plan_.tiles_end) {
        const Range panels = {plan_.tiles_end, plan_.panels_end};
        const Range edge = {plan_.panels_end, columns_.end};
        if (panels.Size() > 0) Sweep(LinkedPlan::kPanels, panels, PanelsFrom(panels.begin), rows);
        if (edge.Size() > 0) Sweep(LinkedPlan::kEdge, edge, edge_, rows);
      }
      plan_.Activate(args_.store, rows, columns_.Size());
      args_.lhs += (rows >> Log2(panel_rows)) * args_.lhs_row_stride;
      MoveDown(args_.store, rows, Bytes(tiling_.acc));
      left -= rows;
    }
  }

  void MultiplyBlock() {
    panels_ = plan_.rhs.Block(region_.rhs, {depth_, columns_}, scratch_);
    if (columns_.end > plan_.panels_end) {
      const Box edge = {depth_, {plan_.panels_end, columns_.end}};
      edge_ = plan_.staged_edge ? plan_.staged_edge->Block(region_.rhs, edge, scratch_)
                                : PanelsFrom(plan_.panels_end);
    }
    AimStore();
    args_.position = panels_.position;
    args_.depth = depth_.Size();
    args_.prefetch = Prefetch();
    const bool prefetches_rows = blocking_.prefetching == Prefetching::kNextRows;
    if (!prefetches_rows && !plan_.lhs.StagesEachBlock()) return MultiplyRows(rows_);
    const PrefetchArgs pace = prefetches_rows ? args_.prefetch : PrefetchArgs{};
    for (Range group = {rows_.begin, rows_.begin}; group.end < rows_.end;) {
      group.begin = group.end;
      group.end += NextShare(rows_.end - group.begin, blocking_.lhs_group_rows, RowMultiple(plan_));
      if (prefetches_rows) {
        const Runs next = LhsRuns(group.end);
        args_.prefetch = pace;
        args_.prefetch.next = next.first;
        if (tiling_.lhs.source.IsAlongDepth()) TouchRuns(next);
      }
      MultiplyRows(group);
    }
  }

  const LinkedPlan& plan_;
  const Tiling& tiling_;
  const Blocking& blocking_;
  const Region& region_;
  std::byte* scratch_;

  // The cache block at hand.
  Range rows_;
  Range columns_;
  Range depth_;
  Panels panels_;
  Panels edge_;
  MultiplyArgs args_;
};

}  // namespace

void MultiplyRegion(const LinkedPlan& plan, const Region& region, std::byte* scratch) {
  BlockLoop(plan, region, scratch).Run();
}

void SweepOnce(const LinkedPlan& plan, MultiplyArgs& args, std::byte* scratch) {
  const Tiling& tiling = plan.tiling;
  auto [stretch, lhs, rhs] = *plan.only_sweep;
  const Range depth = {0, tiling.depth};
  if (const Feed& feed = plan.staged_edge ? *plan.staged_edge : plan.rhs;
      feed.operand().IsStaged()) {
    rhs = feed.Stage({args.rhs}, {depth, {0, tiling.columns}}, scratch);
    args.rhs = rhs.first;
  }
  if (tiling.lhs.IsStaged()) {
    lhs = plan.lhs.Stage({args.lhs}, {depth, {0, tiling.rows}}, scratch + plan.scratch.lhs_offset);
    args.lhs = lhs.first;
  }
  args.lhs_row_stride = lhs.panel_stride;
  args.lhs_step_stride = lhs.cell_stride;
  args.rhs_step_stride = rhs.cell_stride;
  args.rhs_panel_stride = rhs.panel_stride;
  args.depth = tiling.depth;
  args.first_column = 0;
  args.columns = tiling.columns;
  args.prefetch = NoPrefetch(&args);
  for (int64_t left = tiling.rows;;) {
    const int64_t rows = NextShare(left, tiling.tile_rows, RowMultiple(plan));
    plan.Multiply(stretch, rows, args);
    plan.Activate(args.store, rows, tiling.columns);
    left -= rows;
    if (left == 0) return;
    args.lhs += (rows >> Log2(tiling.lhs.layout.panel_width)) * args.lhs_row_stride;
    MoveDown(args.store, rows, Bytes(tiling.acc));
  }
}

StoreArgs StoreOfSums(const LinkedPlan& plan, std::byte* sums) {
  return {.out = sums,
          .row_stride = plan.scratch.sums_pitch,
          .column_stride = Bytes(plan.tiling.acc),
          .finish = plan.finish_sums};
}

void MoveDown(StoreArgs& store, int64_t rows, int64_t epilogue_bytes) {
  store.out += rows * store.row_stride;
  if ((store.flags & kNeedsFinish) == 0) return;
  if (store.row_offsets != nullptr) store.row_offsets += rows;
  if (store.partials != nullptr) store.partials += rows * store.partial_row_stride;
  if ((store.flags & kVectorsPerRow) == 0) return;
  if (store.scale != nullptr) store.scale += rows * epilogue_bytes;
  if (store.bias != nullptr) store.bias += rows * epilogue_bytes;
}

}  // namespace innertile
