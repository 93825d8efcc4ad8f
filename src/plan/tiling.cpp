#include "plan/tiling.h"

#include <algorithm>

#include "plan/catalogue.h"
#include "plan/storage.h"

namespace innertile {
namespace {

// Plain loops finish this many products before a kernel would have staged its operands, and this
// few complex rows may not repay staging the rhs. Both come from `bench/blas/run products` on a Zen
// 5.
constexpr int64_t kMostScalarProducts = 64;
constexpr int64_t kMostFoldedRows = 4;

using Visit = std::function<void(const Tiling&)>;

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

Output OutputOf(const Problem& problem, bool swapped) {
  const int parts = Parts(problem.c.type);
  Output out = {.view = Normalized(problem.c, problem.m, problem.n),
                .rows = swapped ? problem.n : problem.m,
                .columns = (swapped ? problem.m : problem.n) * parts,
                .coverage = {problem.triangle, Log2(parts)},
                .steps = problem.steps,
                .is_transposed = swapped,
                .is_scattered = problem.routed};
  if (!swapped) return out;
  out.view = out.view.Transposed();
  for (View& matrix : out.steps.matrices) matrix = matrix.Transposed();
  if (!out.coverage.IsWhole()) {
    out.coverage.triangle =
        problem.triangle == Triangle::kLower ? Triangle::kUpper : Triangle::kLower;
  }
  return out;
}

bool Suits(const Output& out, const Operand& rhs) {
  const Form form = rhs.layout.form;
  if (out.IsFolded())
    return form == (out.fold == Fold::kRows ? Form::kAlongWidth : Form::kAlongDepth);
  // A triangle's rows begin and end at any vector, and need a kernel for each such width.
  return out.coverage.IsWhole() || rhs.layout.edge == Edge::kNarrowerTile;
}

void ForEachTile(Tiling& tiling, const Visit& visit) {
  const Layout& layout = tiling.rhs.layout;
  for (const int vectors : kTileVectors) {
    tiling.tile_vectors = vectors;
    const int64_t columns = tiling.TileColumns();
    if (columns % layout.panel_width != 0) continue;
    if (tiling.IsWide() && (layout.blocks != nullptr || columns > tiling.columns)) return;
    const KernelKey key = TileKey(tiling, tiling.rhs, 1, vectors);
    // The kernels of a staged edge do not count their rows.
    const int most_rows = layout.edge == Edge::kStaged ? MostRows(key) : MostTileRows(key);
    // A tile of several panels is there to give a few rows enough accumulators.
    if (most_rows == 0 || (tiling.IsWide() && most_rows < tiling.rows)) continue;
    tiling.tile_rows = static_cast<int>(std::min<int64_t>(most_rows, tiling.rows));
    visit(tiling);
  }
}

// Completes a tiling, which has its sizes and its output, in every way.
void ForEachReading(Tiling& tiling, const Source& lhs, const Source& rhs, const Target& target,
                    const Visit& visit) {
  const auto with_lhs = [&](const Operand& operand) {
    tiling.lhs = operand;
    ForEachTile(tiling, visit);
  };
  const auto with_rhs = [&](const Intrinsic& intrinsic, const Operand& operand) {
    if (!Suits(tiling.out, operand)) return;
    tiling.intrinsic = &intrinsic;
    tiling.rhs = operand;
    ForEachLhs(lhs, tiling.depth, intrinsic, operand, std::ref(with_lhs));
  };
  // The visitor goes by reference, since a std::function would allocate room for a copy.
  ForEachRhs(rhs, {tiling.depth, tiling.columns}, PartType(lhs.type), target, std::ref(with_rhs));
}

// Complex numbers that lie side by side along `stride` are a line of twice as many real ones.
Source AsReals(Source source, int64_t Source::* stride) {
  source.type = PartType(source.type);
  source.*stride = Bytes(source.type);
  return source;
}

Source Spread(Source source, uint8_t along_depth, uint8_t along_width) {
  source.storage = Storage::kComplex;
  source.depth_spread = along_depth;
  source.width_spread = along_width;
  return source;
}

// Visits the real products that give a complex one. runtime/operands/complex_staging.h draws them.
void ForEachComplexReading(Tiling& tiling, const Source& lhs, const Source& rhs,
                           const Target& target, const Visit& visit) {
  const Source pairs = lhs.IsAlongDepth() ? AsReals(lhs, &Source::depth_stride) : Spread(lhs, 2, 1);
  ForEachReading(tiling, pairs, Spread(rhs, 2, 2), target, visit);
  if (tiling.rows > kMostFoldedRows || tiling.depth == 0) return;
  tiling.rows *= 2;
  if (rhs.IsAlongWidth()) {
    Tiling folded = tiling;
    folded.out.fold = Fold::kRows;
    folded.depth /= 2;
    ForEachReading(folded, Spread(lhs, 1, 2), AsReals(rhs, &Source::width_stride), target, visit);
  }
  if (rhs.IsAlongDepth()) {
    tiling.out.fold = Fold::kDots;
    tiling.columns /= 2;
    ForEachReading(tiling, Spread(lhs, 2, 2), AsReals(rhs, &Source::depth_stride), target, visit);
  }
}

// A plain real product needs neither staging nor a buffer, so kernels serve it at any size.
bool IsTiny(const Problem& problem) {
  if (!IsComplex(problem.c.type) && problem.triangle == Triangle::kWhole) return false;
  // A sum costs as much to start and store as two of its products.
  return Coverage{problem.triangle}.Count(problem.m, problem.n) * Real(problem.k + 2) <=
         kMostScalarProducts;
}

// The whole product is one tile.
Tiling ScalarTiling(Tiling tiling, const Source& lhs, const Source& rhs, const Target& target) {
  const auto columns = static_cast<int>(tiling.columns);
  const Layout layout = {.form = Form::kScalars,
                         .panel = {tiling.acc, columns, 1, 1},
                         .panel_width = columns,
                         .cell_depth = 1,
                         .cell_bytes = columns * Bytes(tiling.acc),
                         .turn_depth = 1,
                         .edge = Edge::kWholeTile};
  tiling.intrinsic = FastestFlatIntrinsic(target.features, tiling.acc, tiling.acc);
  tiling.lhs = {lhs, Staging::kNone, layout};
  tiling.rhs = {rhs, Staging::kNone, layout};
  tiling.tile_rows = static_cast<int>(tiling.rows);
  tiling.tile_vectors = 1;
  return tiling;
}

}  // namespace

void ForEachTiling(const Problem& problem, const Target& target, const Visit& visit) {
  const Source a = SourceOfA(problem);
  const Source b = SourceOfB(problem);
  for (const bool swapped : {false, true}) {
    if (swapped && problem.weights != nullptr) break;
    const Output out = OutputOf(problem, swapped);
    const auto [conjugates_a, conjugates_b] = problem.conjugates;
    Tiling tiling = {
        .swapped = swapped,
        .rows = out.rows,
        .columns = out.columns,
        .depth = problem.k * Parts(a.type),
        .batches = problem.batches,
        .out = out,
        .acc = Accumulator(PartType(a.type)),
        .conjugates = swapped ? Conjugates{conjugates_b, conjugates_a} : problem.conjugates};
    if (IsTiny(problem)) return visit(ScalarTiling(tiling, a, b, target));
    const auto for_each = IsComplex(a.type) ? ForEachComplexReading : ForEachReading;
    for_each(tiling, swapped ? b : a, swapped ? a : b, target, visit);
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
      return WithRoomForRows({blocks->scheme, BlockForm::kPacked, blocks->format, rows});
    case Form::kBlockRows:
      return WithRoomForRows({blocks->scheme, BlockForm::kRows, blocks->format, rows});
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
