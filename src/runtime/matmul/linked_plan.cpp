#include "runtime/matmul/linked_plan.h"

namespace innertile {
namespace {

std::optional<LinkedPlan::Sweep> OnlySweep(const LinkedPlan& plan) {
  const Tiling& tiling = plan.tiling;
  const Blocking& blocking = plan.blocking;
  const bool one_block = blocking.depth >= tiling.depth && blocking.columns >= tiling.columns &&
                         (!tiling.lhs.IsStaged() || blocking.lhs_group_rows >= tiling.rows);
  if (!one_block || plan.scratch.shared_bytes > 0 || plan.lhs.shared().Exists() ||
      blocking.prefetching != Prefetching::kNothing) {
    return std::nullopt;
  }
  const bool whole_tiles = plan.tiles_end == tiling.columns;
  if (!whole_tiles && plan.panels_end != 0) return std::nullopt;
  const auto in_place = [&](const Feed& feed, int64_t width) {
    if (feed.operand().IsStaged()) return Panels{};
    return feed.Block(nullptr, {{0, tiling.depth}, {0, width}}, nullptr);
  };
  return LinkedPlan::Sweep{whole_tiles ? LinkedPlan::kTiles : LinkedPlan::kEdge,
                           in_place(plan.lhs, tiling.rows), in_place(plan.rhs, tiling.columns)};
}

}  // namespace

void Link(const Plan& plan, const KernelTable& kernels, LinkedPlan& linked) {
  const Tiling& tiling = plan.tiling;
  const Layout& layout = tiling.rhs.layout;
  const Features features = tiling.intrinsic->needs;
  static_cast<Plan&>(linked) = plan;
  const bool is_padded = layout.edge == Edge::kWholeTile;
  linked.tiles_end = RoundDown(tiling.columns, is_padded ? 1 : tiling.TileColumns());
  linked.panels_end = RoundDown(tiling.columns, is_padded ? 1 : layout.panel_width);
  const int row_step = KernelRowStep(*tiling.intrinsic);
  linked.log2_row_step = Log2(row_step);

  const auto find = [&](LinkedPlan::Stretch stretch, const Operand& rhs, int64_t columns) {
    const auto vectors = static_cast<int>(CeilDiv(columns, layout.panel.lanes));
    for (int rows = 1; rows <= tiling.tile_rows; rows += row_step) {
      linked.multiply[stretch][(rows - 1) / row_step] =
          kernels.Find<MultiplyFunction>(TileKey(tiling, rhs, rows, vectors));
    }
  };
  const Operand edge = EdgeOperand(tiling);
  if (linked.tiles_end > 0) find(LinkedPlan::kTiles, tiling.rhs, tiling.TileColumns());
  if (linked.panels_end > linked.tiles_end) {
    find(LinkedPlan::kPanels, tiling.rhs, layout.panel_width);
  }
  if (tiling.columns > linked.panels_end) {
    find(LinkedPlan::kEdge, edge, tiling.columns - linked.panels_end);
  }

  linked.lhs = Feed(tiling.lhs, plan.distribution.shared_lhs, features, kernels);
  linked.rhs = Feed(tiling.rhs, plan.distribution.shared_rhs, features, kernels);
  linked.staged_edge.reset();
  if (layout.edge == Edge::kStaged) linked.staged_edge = Feed(edge, {}, features, kernels);
  linked.only_sweep = OnlySweep(linked);
  const Features unit = WidestVectorUnit(features).needs;
  linked.finish = kernels.Find<FinishFunction>(FinishKey{unit, tiling.acc, tiling.out.type});
  linked.finish_sums = kernels.Find<FinishFunction>(FinishKey{unit, tiling.acc, tiling.acc});
  linked.activate = kernels.Find<ActivateFunction>(ActivateKey{unit, tiling.acc});
}

}  // namespace innertile
