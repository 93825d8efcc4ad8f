#include "runtime/matmul/linked_plan.h"

#include "runtime/matmul/block_loop.h"
#include "runtime/matmul/scalar_loop.h"

namespace innertile {
namespace {

bool IsOneBlock(const LinkedPlan& plan) {
  const Tiling& tiling = plan.tiling;
  const Blocking& blocking = plan.blocking;
  return blocking.depth >= tiling.depth && blocking.columns >= tiling.columns &&
         (!tiling.lhs.IsStaged() || blocking.lhs_group_rows >= tiling.rows) &&
         plan.scratch.shared_bytes == 0 && !plan.lhs.shared().Exists() &&
         blocking.prefetching == Prefetching::kNothing && !tiling.out.IsBuffered() &&
         !tiling.out.IsFolded();
}

LinkedPlan::Shortcut OneStretch(const LinkedPlan& plan, int64_t vectors) {
  const Tiling& tiling = plan.tiling;
  const auto in_place = [&](const Feed& feed, int64_t width) {
    if (feed.operand().IsStaged()) return PanelView{};
    return feed.Block(nullptr, {{0, tiling.depth}, {0, width}}, nullptr);
  };
  return {MultiplyOneStretch, vectors, in_place(plan.lhs, tiling.rows),
          in_place(plan.rhs, tiling.columns)};
}

}  // namespace

void Link(const Plan& plan, const KernelTable& kernels, const Factors& factors,
          LinkedPlan& linked) {
  const Tiling& tiling = plan.tiling;
  const Layout& layout = tiling.rhs.layout;
  const Features features = tiling.intrinsic->needs;
  static_cast<Plan&>(linked) = plan;
  linked.outlet = Outlet(tiling, kernels, factors);
  const Complex staged_alpha = factors.alpha.imaginary == 0 ? Complex{1, 0} : factors.alpha;
  linked.lhs = Feed(tiling.lhs, plan.distribution.shared_lhs, features, kernels, tiling.conjugates);
  linked.rhs = Feed(tiling.rhs, plan.distribution.shared_rhs, features, kernels, tiling.conjugates,
                    staged_alpha);
  if (tiling.IsScalar()) {
    linked.shortcut = {ScalarLoopFor(tiling.out.view.type)};
    return;
  }
  linked.sweeper = Sweeper(tiling);
  const int row_step = KernelRowStep(*tiling.intrinsic);
  linked.log2_row_step = Log2(row_step);
  const auto find = [&](int64_t slot, const Operand& rhs, int64_t vectors) {
    for (int rows = 1; rows <= std::min(tiling.tile_rows, kMostTileRows * row_step);
         rows += row_step) {
      linked.kernels[slot][(rows - 1) / row_step] =
          kernels.Find<MultiplyFunction>(TileKey(tiling, rhs, rows, static_cast<int>(vectors)));
    }
  };
  int stretches = 0;
  int64_t last_width = LinkedPlan::kStagedEdge;
  linked.staged_edge.reset();
  linked.staged_edge_begin = INT64_MAX;
  if (layout.edge == Edge::kStaged) {
    linked.staged_edge = Feed(EdgeOperand(tiling), {}, features, kernels);
    linked.staged_edge_begin = RoundDown(tiling.columns, layout.panel_width);
    find(LinkedPlan::kStagedEdge, linked.staged_edge->operand(),
         CeilDiv(tiling.columns - linked.staged_edge_begin, layout.panel.lanes));
    ++stretches;
  }
  // Blocks and chunks end at tiles, so they have no stretch that the whole lacks. A buffer's
  // pieces end at any vector.
  const Range columns = {0, std::min(tiling.columns, linked.staged_edge_begin)};
  linked.sweeper.ForEachStretch(columns, [&](const Stretch& stretch) {
    find(stretch.vectors, tiling.rhs, stretch.vectors);
    last_width = stretch.vectors;
    ++stretches;
  });
  linked.buffers_tiles = tiling.out.IsBuffered() && !tiling.out.IsFolded();
  if (linked.buffers_tiles) {
    for (int vectors = 1; vectors * layout.panel.lanes <= layout.panel_width; ++vectors) {
      if (vectors != last_width) find(vectors, tiling.rhs, vectors);
    }
  }
  linked.shortcut.reset();
  if (stretches == 1 && IsOneBlock(linked)) linked.shortcut = OneStretch(linked, last_width);
}

}  // namespace innertile
