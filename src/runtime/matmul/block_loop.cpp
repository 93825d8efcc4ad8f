#include "runtime/matmul/block_loop.h"

#include <algorithm>
#include <array>
#include <span>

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
    const Coverage coverage = tiling_.out.Computed();
    for (int64_t row = all.rows.begin; row < all.rows.end; row += blocking_.rows) {
      const Range rows = RangeFrom(row, blocking_.rows, all.rows.end);
      const Range columns = coverage.IsWhole() ? all.columns : WantedTiles(rows);
      for (int64_t column = columns.begin; column < columns.end; column = columns_.end) {
        columns_ = RangeFrom(column, blocking_.columns, columns.end);
        rows_ = coverage.RowsOf(rows, columns_);
        if (!plan_.buffers_tiles) ListStretches();
        // Even with no depth there is one block, since the epilogue still applies.
        depth_.end = all.depth.begin;
        do {
          depth_ = RangeFrom(depth_.end, blocking_.depth, all.depth.end);
          MultiplyBlock();
        } while (depth_.end < all.depth.end);
        if (tiling_.out.IsFolded()) FoldAndStore();
      }
    }
  }

 private:
  [[nodiscard]] bool StoresToC() const { return blocking_.depth_splits == 1; }
  [[nodiscard]] std::byte* WaitingSums() const { return scratch_ + plan_.scratch.sums_offset; }

  // The region's tiles of columns in which these rows have a wanted element.
  [[nodiscard]] Range WantedTiles(Range rows) const {
    const Range wanted = tiling_.out.coverage.ColumnsOf(rows, region_.columns);
    if (wanted.Size() <= 0) return {};
    return {RoundDown(wanted.begin, tiling_.TileColumns()),
            std::min(RoundUp(wanted.end, tiling_.TileColumns()), region_.columns.end)};
  }

  // How many times the kernels' inner loop runs for `rows` rows of the current block.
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
    const bool is_folded = tiling_.out.IsFolded();
    const bool last = depth_.end == region_.depth.end && !is_folded;
    const bool in_out = (blocking_.sums_in_out || !StoresToC()) && !is_folded;
    if (last || in_out) {
      store = *region_.store;
      MoveDown(store, rows_.begin, Bytes(tiling_.acc));
      if (columns_.begin > 0) MoveRight(store, columns_.begin, Bytes(tiling_.acc));
    } else {
      plan_.outlet.AimAtSums(WaitingSums(), plan_.scratch.sums_pitch, store);
    }
    if (!last) {
      store.flags &= ~kNeedsFinish;
      store.bias = nullptr;
      store.activation = 0;
    }
    if (first) return;
    if (last && !in_out) {
      store.flags |= kNeedsFinish;
      store.partials = WaitingSums();
      store.partial_row_stride = plan_.scratch.sums_pitch;
      store.partial_count = 1;
    } else {
      store.flags = (store.flags & ~kBetaIsComplex) | kPlusBetaC | kBetaIsOne;
      store.beta = FactorOf(1, tiling_.acc);
    }
  }

  // All tiles of rows sweep the same columns, unless the output is buffered.
  void ListStretches() {
    stretch_count_ = 0;
    const int64_t end = std::min(columns_.end, plan_.staged_edge_begin);
    plan_.sweeper.ForEachStretch({0, end - columns_.begin},
                                 [&](const Stretch& each) { stretches_[stretch_count_++] = each; });
  }

  // These multiply the tile of rows that `args_` is aimed at.
  void SweepAll(int64_t rows) {
    for (const Stretch& stretch : std::span(stretches_).first(stretch_count_)) {
      stretch.Aim(rhs_, args_);
      plan_.Kernel(stretch.vectors, rows)(&args_);
    }
    const int64_t edge = plan_.staged_edge_begin;
    if (columns_.end <= edge) return;
    Stretch{.first_column = edge - columns_.begin, .columns = columns_.end - edge}.Aim(staged_edge_,
                                                                                       args_);
    plan_.Kernel(LinkedPlan::kStagedEdge, rows)(&args_);
  }

  [[gnu::noinline]] void SweepWanted(Range rows) {
    const auto sweep = [&](Range columns) {
      plan_.sweeper.Sweep(rhs_, {columns.begin - columns_.begin, columns.end - columns_.begin},
                          args_,
                          [&](int64_t vectors) { return plan_.Kernel(vectors, rows.Size()); });
    };
    if (!StoresToC()) return sweep(plan_.outlet.Touched(rows, columns_));
    // A staged rhs is padded, and kernels are fastest on whole vectors.
    const int64_t lanes = tiling_.rhs.IsStaged() ? tiling_.intrinsic->lanes : 1;
    plan_.outlet.StoreBuffered(region_.store->out, rows,
                               {columns_.begin, (columns_.end + lanes - 1) & -lanes}, args_.store,
                               sweep);
  }

  void FoldAndStore() const {
    const int64_t pitch = plan_.scratch.sums_pitch;
    const int64_t growth = tiling_.out.fold == Fold::kDots ? 2 : 1;
    for (int64_t row = 0; row < tiling_.out.rows; ++row) {
      std::byte* sums = WaitingSums() + 2 * row * pitch;
      plan_.outlet.FoldRows(sums, sums + pitch, columns_.Size());
      plan_.outlet.FinishRow(*region_.store, StoresToC(), row,
                             {columns_.begin * growth, columns_.end * growth}, sums);
    }
  }

  void MultiplyRows(Range all) {
    const int panel_rows = tiling_.lhs.layout.panel_width;
    const PanelView lhs =
        plan_.lhs.Block(region_.lhs, {depth_, all}, scratch_ + plan_.scratch.lhs_offset);
    args_.lhs = lhs.first;
    args_.lhs_row_stride = lhs.panel_stride;
    args_.lhs_step_stride = lhs.cell_stride;
    for (int64_t left = all.Size(); left > 0;) {
      const int64_t rows = NextShare(left, tiling_.tile_rows, RowMultiple(plan_));
      args_.rows = rows;
      if (plan_.buffers_tiles) {
        SweepWanted({all.end - left, all.end - left + rows});
      } else {
        SweepAll(rows);
      }
      plan_.outlet.Activate(args_.store, rows, columns_.Size());
      args_.lhs += (rows >> Log2(panel_rows)) * args_.lhs_row_stride;
      MoveDown(args_.store, rows, Bytes(tiling_.acc));
      left -= rows;
    }
  }

  void MultiplyBlock() {
    rhs_ = plan_.rhs.Block(region_.rhs, {depth_, columns_}, scratch_);
    if (columns_.end > plan_.staged_edge_begin) {
      staged_edge_ = plan_.staged_edge->Block(
          region_.rhs, {depth_, {plan_.staged_edge_begin, columns_.end}}, scratch_);
    }
    AimStore();
    args_.position = rhs_.position;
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

  // These describe the current cache block.
  Range rows_;
  Range columns_;
  Range depth_;
  std::array<Stretch, 3> stretches_;
  size_t stretch_count_;
  PanelView rhs_;
  PanelView staged_edge_;
  MultiplyArgs args_;
};

}  // namespace

void MultiplyRegion(const LinkedPlan& plan, const Region& region, std::byte* scratch) {
  BlockLoop(plan, region, scratch).Run();
}

void MultiplyOneStretch(const LinkedPlan& plan, MultiplyArgs& args, std::byte* scratch) {
  const Tiling& tiling = plan.tiling;
  PanelView lhs = plan.shortcut->lhs;
  PanelView rhs = plan.shortcut->rhs;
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
    args.rows = rows;
    plan.Kernel(plan.shortcut->vectors, rows)(&args);
    plan.outlet.Activate(args.store, rows, tiling.columns);
    left -= rows;
    if (left == 0) return;
    args.lhs += (rows >> Log2(tiling.lhs.layout.panel_width)) * args.lhs_row_stride;
    MoveDown(args.store, rows, Bytes(tiling.acc));
  }
}

}  // namespace innertile
