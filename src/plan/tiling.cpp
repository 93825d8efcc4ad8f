#include "plan/tiling.h"

#include <algorithm>

#include "plan/catalogue.h"
#include "plan/storage.h"

namespace innertile {
namespace {

// A stride along a dimension of one element means nothing, so it may as well be the best one.
View Normalized(View view, int64_t rows, int64_t columns) {
  if (columns <= 1) view.column_stride = 1;
  if (rows <= 1) view.row_stride = 1;
  return view;
}

Source Strided(const View& depth_by_width) {
  const int64_t bytes = Bytes(depth_by_width.type);
  return {Storage::kStrided, depth_by_width.type, depth_by_width.row_stride * bytes,
          depth_by_width.column_stride * bytes};
}

Source SourceOfA(const Problem& problem) {
  Source source = Strided(Normalized(problem.a, problem.m, problem.k).Transposed());
  if (problem.routed && problem.k > 0) source.storage = Storage::kGatheredRows;
  return source;
}

Source SourceOfB(const Problem& problem) {
  if (problem.weights == nullptr) return Strided(Normalized(problem.b, problem.k, problem.n));
  if (problem.k > 0) return problem.weights->AsSource();
  // With no depth only the epilogue runs, and any kernel for A's type will do.
  return Strided({problem.weights->format == nullptr ? problem.b.type : problem.a.type, 1, 1});
}

void ForEachTile(Tiling& tiling, const std::function<void(const Tiling&)>& visit) {
  const Layout& layout = tiling.rhs.layout;
  for (const int vectors : kTileVectors) {
    tiling.tile_vectors = vectors;
    const int64_t columns = tiling.TileColumns();
    if (columns % layout.panel_width != 0) continue;
    if (tiling.IsWide() && (layout.blocks != nullptr || columns > tiling.columns)) return;
    const int most_rows = MostRows(TileKey(tiling, tiling.rhs, 1, vectors));
    // A tile of several panels is there to give a few rows enough accumulators.
    if (most_rows == 0 || (tiling.IsWide() && most_rows < tiling.rows)) continue;
    tiling.tile_rows = static_cast<int>(std::min<int64_t>(most_rows, tiling.rows));
    visit(tiling);
  }
}

}  // namespace

void ForEachTiling(const Problem& problem, const Target& target,
                   const std::function<void(const Tiling&)>& visit) {
  const Source a = SourceOfA(problem);
  const Source b = SourceOfB(problem);
  const View c = Normalized(problem.c, problem.m, problem.n);
  for (const bool swapped : {false, true}) {
    if (swapped && problem.weights != nullptr) break;
    Tiling tiling = {.swapped = swapped,
                     .rows = swapped ? problem.n : problem.m,
                     .columns = swapped ? problem.m : problem.n,
                     .depth = problem.k,
                     .batches = problem.batches,
                     .out = swapped ? c.Transposed() : c,
                     .acc = Accumulator(a.type)};
    const Source& lhs = swapped ? b : a;
    const auto with_lhs = [&](const Operand& operand) {
      tiling.lhs = operand;
      ForEachTile(tiling, visit);
    };
    const auto with_rhs = [&](const Intrinsic& intrinsic, const Operand& operand) {
      tiling.intrinsic = &intrinsic;
      tiling.rhs = operand;
      ForEachLhs(lhs, problem.k, intrinsic, operand, std::ref(with_lhs));
    };
    // By reference, since a std::function would allocate room for a copy.
    ForEachRhs(swapped ? a : b, {tiling.depth, tiling.columns}, lhs.type, target,
               std::ref(with_rhs));
  }
}

KernelKey TileKey(const Tiling& tiling, const Operand& rhs, int rows, int vectors) {
  const Intrinsic& intrinsic = *tiling.intrinsic;
  const WeightsLayout* blocks = rhs.layout.blocks;
  RhsForm form = RhsForm::kPanels;
  switch (rhs.layout.form) {
    case Form::kExpandedBlocks:
      return BlockMultiplyKey{blocks->scheme, BlockForm::kExpanded, nullptr, rows};
    case Form::kPackedBlocks:
      return BlockMultiplyKey{blocks->scheme, BlockForm::kPacked, blocks->format, rows};
    case Form::kBlockRows:
      return BlockMultiplyKey{blocks->scheme, BlockForm::kRows, blocks->format, rows};
    case Form::kBlockSteps:
      return DequantizingMultiplyKey{&intrinsic, rhs.source.weights->format, rows, vectors};
    case Form::kAlongDepth:
      form = RhsForm::kDots;
      break;
    case Form::kAlongWidth:
      if (!ReadsRowsAsPanels(intrinsic, vectors)) form = RhsForm::kRows;
      break;
    default:
      break;
  }
  return MultiplyKey{.intrinsic = &intrinsic,
                     .form = form,
                     .stored = rhs.layout.panel.type,
                     .unbiases = AddsBias(rhs.source.type, intrinsic.rhs),
                     .rows = static_cast<int>(RoundUp(rows, KernelRowStep(intrinsic))),
                     .vectors = vectors,
                     .lhs_by_columns = tiling.lhs.layout.form == Form::kAlongWidth};
}

Operand EdgeOperand(const Tiling& tiling) {
  if (tiling.rhs.layout.edge != Edge::kStaged) return tiling.rhs;
  return StagedRhs(tiling.rhs.source, *tiling.intrinsic, tiling.columns);
}

}  // namespace innertile
