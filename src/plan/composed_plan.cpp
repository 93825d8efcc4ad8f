#include "plan/composed_plan.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>
#include <utility>

#include "plan/blocking.h"
#include "plan/catalogue.h"
#include "plan/cost.h"
#include "plan/limits.h"
#include "plan/storage.h"

namespace innertile {
namespace {

// Checked by `bench/blas/run products` on a Zen 5.
constexpr int64_t kMostTinyProducts = 64;
constexpr int64_t kFewRows = 4;
constexpr int64_t kStagedLhsBytes = kMiB;
constexpr int64_t kSumsRowBytes = 32 * kKiB;
constexpr int64_t kLeastStreams = 16;
constexpr int64_t kDotBytes = 16 * kKiB;
constexpr double kStagingCyclesPerByte = 0.125;
constexpr double kStreamStartCycles = 3000;

Source SourceOf(const View& view, int64_t depth, int64_t width) {
  // A stride along a dimension of one element means nothing, so it may as well be the best one.
  const int64_t bytes = Bytes(view.type);
  return {Storage::kStrided, view.type, depth <= 1 ? bytes : view.row_stride * bytes,
          width <= 1 ? bytes : view.column_stride * bytes};
}

ComposedPlan Oriented(const Problem& problem, bool swapped) {
  ComposedPlan plan = {.type = problem.c.type,
                       .swapped = swapped,
                       .rows = problem.m,
                       .columns = problem.n,
                       .depth = problem.k,
                       .batches = problem.batches,
                       .lhs = SourceOf(problem.a.Transposed(), problem.k, problem.m),
                       .rhs = SourceOf(problem.b, problem.k, problem.n),
                       .out = problem.c,
                       .conjugates_lhs = problem.conjugates_a,
                       .conjugates_rhs = problem.conjugates_b,
                       .triangle = problem.triangle,
                       .has_real_diagonal = problem.has_real_diagonal};
  if (swapped) {
    std::swap(plan.rows, plan.columns);
    std::swap(plan.lhs, plan.rhs);
    std::swap(plan.conjugates_lhs, plan.conjugates_rhs);
    plan.out = plan.out.Transposed();
    plan.triangle = Transposed(plan.triangle);
  }
  if (plan.columns == 1) plan.out.column_stride = 1;
  return plan;
}

int64_t VectorColumns(const ComposedPlan& plan) { return plan.intrinsic->lanes / Parts(plan.type); }

bool IsTiny(const ComposedPlan& plan) {
  // A sum costs as much to start and store as a few of its products.
  return ElementsIn(plan.triangle, plan.rows, plan.columns) * Real(plan.depth + 2) <=
         kMostTinyProducts;
}

Method MethodFor(const ComposedPlan& plan) {
  if (IsTiny(plan)) return Method::kTiny;
  const bool has_few_rows =
      plan.rows == 1 || (plan.rows <= kFewRows && plan.columns * plan.depth >= 1024);
  if (!IsComplex(plan.type) || !has_few_rows || plan.depth == 0) return Method::kPanels;
  const bool can_read_rows = plan.rhs.IsAlongWidth() && plan.columns >= VectorColumns(plan);
  if (plan.rhs.IsAlongDepth() && (plan.depth > 1 || !can_read_rows)) return Method::kDots;
  return can_read_rows ? Method::kRows : Method::kPanels;
}

// Kernels store along the rows of the result, unless its other side has few enough to save staging.
ComposedPlan ChooseMethod(const Problem& problem, const Target& target) {
  const Element real = PartType(problem.c.type);
  const Intrinsic* intrinsic = FastestFlatIntrinsic(target.features, real, real);
  const auto oriented = [&](bool swapped) {
    ComposedPlan plan = Oriented(problem, swapped);
    plan.intrinsic = intrinsic;
    plan.method = MethodFor(plan);
    return plan;
  };
  const ComposedPlan by_short_side = oriented(problem.n < problem.m);
  if (by_short_side.method == Method::kRows || by_short_side.method == Method::kDots) {
    return by_short_side;
  }
  return oriented(std::abs(problem.c.row_stride) < std::abs(problem.c.column_stride));
}

LhsAccess LhsAccessFor(ComposedPlan plan, const Caches& caches) {
  if (plan.lhs.IsAlongDepth()) return LhsAccess::kByRows;
  plan.lhs_access = LhsAccess::kByColumns;
  const bool has_kernel = !IsComplex(plan.type) && plan.lhs.IsAlongWidth() &&
                          MostRows(ComposedKernelKey(plan, 1, 1)) > 0;
  const int64_t stride = plan.lhs.depth_stride;
  const bool stays_cached = plan.block_depth * CacheBytesEach(stride) <= caches.l1 * 2 &&
                            plan.block_depth * std::abs(stride) <= caches.l2 / 2;
  return has_kernel && stays_cached ? LhsAccess::kByColumns : LhsAccess::kStaged;
}

void CutPanels(ComposedPlan& plan, const Target& target) {
  const int64_t bytes = Bytes(plan.type);
  const int parts = Parts(plan.type);
  const PanelLayout panel = RhsLayout(*plan.intrinsic, PartType(plan.type));
  // A tile's rows of the lhs stay in L1, and the block of the rhs in L2.
  const int64_t row_bytes = std::min(target.caches.l1 / 16, 4 * kKiB);
  // With few rows the time goes to staging, and memory is fastest along long rows of the rhs.
  const bool is_shallow = plan.rows <= 2 * kMostTileRows && plan.rhs.IsAlongWidth();
  plan.block_depth = EvenPart(plan.depth, (is_shallow ? 512 : row_bytes) / bytes, kStepsPerTurn);
  plan.lhs_access = LhsAccessFor(plan, target.caches);
  plan.tile_rows =
      std::min<int64_t>(MostRows(ComposedKernelKey(plan, 1, panel.vectors)), plan.rows);
  plan.tile_columns = panel.Width() / parts;
  plan.panel_pitch = RoundUp(plan.block_depth * parts * panel.StepBytes(), kCacheLine) + kCacheLine;
  plan.block_columns = EvenPart(
      plan.columns, target.caches.l2 / 2 / (plan.panel_pitch - kCacheLine) * plan.tile_columns,
      plan.tile_columns);
  plan.lhs_offset = plan.block_columns / plan.tile_columns * plan.panel_pitch;
  plan.block_row_tiles = plan.row_tiles = CeilDiv(plan.rows, plan.tile_rows);
  plan.thread_bytes = plan.lhs_offset;
  plan.prefetches_lhs = plan.lhs_access != LhsAccess::kByColumns &&
                        Real(plan.rows) * Real(plan.depth * bytes) > Real(target.caches.l2) / 4;
  if (plan.lhs_access != LhsAccess::kStaged) return;
  plan.lhs_pitch = Pitch(plan.block_depth * bytes);
  plan.block_row_tiles =
      EvenPart(plan.row_tiles, kStagedLhsBytes / (plan.tile_rows * plan.lhs_pitch), 1);
  plan.thread_bytes += plan.block_row_tiles * plan.tile_rows * plan.lhs_pitch;
}

// Each complex row of the lhs is staged as two real ones, and has two rows of sums.
void CutFewRows(ComposedPlan& plan, const Target& target) {
  const int64_t bytes = Bytes(plan.type);
  plan.lhs_access = LhsAccess::kStaged;
  plan.tile_rows = plan.rows;
  plan.block_row_tiles = plan.row_tiles = 1;
  int64_t depth = kDotBytes / bytes;
  if (plan.method == Method::kDots) {
    plan.tile_columns = kDotColumns;
  } else {
    int vectors = kTileVectors.back();
    while (MostRows(ComposedKernelKey(plan, 2, vectors)) < 2) vectors /= 2;
    plan.tile_columns = vectors * VectorColumns(plan);
    // Memory is fastest along a few long rows. Short rows share their pages and cache lines.
    const int64_t stride = std::max(std::abs(plan.rhs.depth_stride), bytes);
    depth = std::min(depth, std::max(target.caches.l1 / stride, kLeastStreams));
  }
  plan.block_depth = EvenPart(plan.depth, depth, kStepsPerTurn);
  // Later rows find the block in L2.
  int64_t columns = kSumsRowBytes / bytes;
  if (plan.rows > 1) columns = std::min(columns, target.caches.l2 / 2 / (plan.block_depth * bytes));
  plan.block_columns = EvenPart(plan.columns, columns, plan.tile_columns);
  plan.panel_pitch = Pitch((plan.block_columns + VectorColumns(plan)) * bytes);
  plan.lhs_offset = 2 * plan.rows * plan.panel_pitch;
  plan.lhs_pitch = Pitch(plan.block_depth * bytes);
  plan.thread_bytes = plan.lhs_offset + 2 * plan.lhs_pitch;
}

void CutTiny(ComposedPlan& plan) {
  plan.tile_rows = plan.rows;
  plan.block_row_tiles = plan.row_tiles = 1;
  plan.block_columns = plan.tile_columns = plan.columns;
  plan.block_depth = std::max<int64_t>(plan.depth, 1);
}

// Of staging, or else reading, one split of so many rows or columns.
double PassCycles(const ComposedPlan& plan, int64_t width) {
  return Real(width) * Real(plan.split_depth) * Bytes(plan.type) * kStagingCyclesPerByte;
}

double EstimateCycles(const ComposedPlan& plan, const Target& target) {
  const double vectors =
      ElementsIn(plan.triangle, plan.rows, plan.columns) / Real(VectorColumns(plan));
  const double steps = Real(plan.depth) * Parts(plan.type);
  const double multiplying = vectors * (steps * IssueCycles(*plan.intrinsic, target) + 2);
  const double rhs_bytes = StoredBytes(plan.rhs, {plan.depth, plan.columns});
  const double feeding =
      PassCycles(plan, plan.columns) / (plan.method == Method::kPanels ? 1 : 8) +
      (rhs_bytes > Real(target.caches.l2) ? rhs_bytes * kMemoryCyclesPerByte : 0);
  return Real(plan.batches) * (multiplying + feeding + 20 * Real(plan.rows));
}

// Where the result is small beside K, threads could not otherwise share the work without each
// reading a whole operand.
void SplitDepth(ComposedPlan& plan) {
  const bool is_long = plan.depth >= 2 * std::max(plan.rows, plan.columns);
  if (plan.batches > 1 || !(is_long || plan.method == Method::kRows)) return;
  plan.sums_pitch = RoundUp(plan.columns * Bytes(plan.type), kCacheLine);
  const double bytes = Real(plan.rows) * Real(plan.sums_pitch);
  const auto splits =
      static_cast<int64_t>(std::min({Real(kMostDepthSplits), Real(kMostSplitBytes) / bytes,
                                     0.02 * plan.cycles / (300 + bytes / 4)}));
  if (splits < (is_long ? 2 : 8) || plan.depth < 2 * plan.block_depth) return;
  plan.split_depth = RoundUp(CeilDiv(plan.depth, splits), plan.block_depth);
  plan.depth_splits = CeilDiv(plan.depth, plan.split_depth);
}

void CutLines(ComposedPlan& plan, int64_t columns) {
  plan.line_columns = columns;
  plan.lines = CeilDiv(plan.columns, columns);
  const int64_t split_units = plan.lines * plan.row_tiles;
  const int64_t units = plan.batches * plan.depth_splits * split_units;
  const bool lines_are_even = plan.triangle == Triangle::kWhole && plan.row_tiles > 1;
  // A chunk that begins within a line stages the line's rhs once more.
  const double overhead = plan.method == Method::kPanels
                              ? PassCycles(plan, plan.row_tiles > 1 ? columns : plan.rows)
                              : (plan.method == Method::kRows ? kStreamStartCycles : 0);
  plan.multiplying = {.units = units,
                      .line_units = lines_are_even ? plan.row_tiles : split_units,
                      .unit_cycles = plan.cycles / Real(units),
                      .chunk_cycles = kChunkCycles + overhead};
}

// Narrower lines make chunks cheaper to start, at the price of more passes over the lhs.
void Distribute(ComposedPlan& plan, int threads) {
  plan.threads = UsefulThreads(plan.cycles, threads);
  if (plan.row_tiles == 1) return CutLines(plan, plan.tile_columns);
  const bool stages_lhs = plan.lhs_access == LhsAccess::kStaged;
  int64_t columns = stages_lhs ? RoundUp(plan.columns, plan.block_columns) : plan.block_columns;
  if (plan.threads == 1) return CutLines(plan, columns);
  const double pass = Real(plan.batches * plan.depth_splits) *
                      (kChunkCycles + PassCycles(plan, plan.rows) / (stages_lhs ? 1 : 4));
  int64_t best = columns;
  for (double least = std::numeric_limits<double>::infinity();;) {
    CutLines(plan, columns);
    const double waste =
        Real(plan.lines) * pass / plan.threads + Waste(plan.multiplying, plan.threads);
    if (waste < least) least = waste, best = columns;
    if (columns <= plan.tile_columns) break;
    const int64_t unit = columns > plan.block_columns ? plan.block_columns : plan.tile_columns;
    columns = RoundUp(columns / 2, unit);
  }
  CutLines(plan, best);
}

std::string MByN(const ComposedPlan& plan, int64_t rows, int64_t columns) {
  rows = std::min(rows, plan.rows);
  columns = std::min(columns, plan.columns);
  if (plan.swapped) std::swap(rows, columns);
  return std::to_string(rows) + "x" + std::to_string(columns);
}

}  // namespace

ComposedPlan MakeComposedPlan(const Problem& problem, const Target& target, int threads) {
  ComposedPlan plan = ChooseMethod(problem, target);
  if (plan.method == Method::kPanels) {
    CutPanels(plan, target);
  } else if (plan.method == Method::kTiny) {
    CutTiny(plan);
  } else {
    CutFewRows(plan, target);
  }
  plan.depth_splits = 1;
  plan.split_depth = plan.depth;
  plan.cycles = EstimateCycles(plan, target);
  SplitDepth(plan);
  Distribute(plan, threads);
  plan.threads = static_cast<int>(std::min<int64_t>(plan.threads, plan.multiplying.units));
  return plan;
}

int64_t MostComposedThreadBytes(const Target& target) {
  // A block is half of L2 with its padding, or one panel where that is more.
  return target.caches.l2 + 256 * kKiB + kStagedLhsBytes;
}

MultiplyKey ComposedKernelKey(const ComposedPlan& plan, int rows, int vectors) {
  RhsForm form = plan.method == Method::kDots ? RhsForm::kDots : RhsForm::kPanels;
  if (plan.method == Method::kRows && !ReadsRowsAsPanels(*plan.intrinsic, vectors)) {
    form = RhsForm::kRows;
  }
  return {.intrinsic = plan.intrinsic,
          .form = form,
          .stored = PartType(plan.type),
          .rows = rows,
          .vectors = vectors,
          .lhs_by_columns = plan.lhs_access == LhsAccess::kByColumns};
}

int64_t FirstTileOf(const ComposedPlan& plan, int64_t unit) {
  const int64_t units = plan.lines * plan.row_tiles;
  if (plan.triangle == Triangle::kWhole || unit == 0 || unit == units) return unit;
  const auto elements = [&](int64_t rows, int64_t line) {
    return ElementsIn(plan.triangle, rows, std::min(line * plan.line_columns, plan.columns));
  };
  const double wanted = elements(plan.rows, plan.lines) * Real(unit) / Real(units);
  Range tiles = {0, units};
  while (tiles.Size() > 0) {
    const int64_t middle = tiles.begin + tiles.Size() / 2;
    const int64_t line = middle / plan.row_tiles;
    const int64_t row = plan.FirstRowOf(middle % plan.row_tiles);
    const double before = elements(plan.rows, line) + elements(row, line + 1) - elements(row, line);
    tiles = before < wanted ? Range{middle + 1, tiles.end} : Range{tiles.begin, middle};
  }
  return tiles.begin;
}

std::string DescribeInLine(const ComposedPlan& plan, const Target& target, int threads) {
  constexpr std::array kLhsWords = {"in-place", "in-place,transposed", "packed"};
  constexpr std::array kRhsWords = {"packed", "in-place", "dot-products", "in-place"};
  constexpr std::array kTriangleWords = {"", " triangle=lower", " triangle=upper"};
  std::string a = kLhsWords[static_cast<size_t>(plan.lhs_access)];
  std::string b = kRhsWords[static_cast<size_t>(plan.method)];
  if (plan.swapped) std::swap(a, b);
  const std::string type(Name(plan.type));
  const auto if_several = [](const char* name, int64_t count) {
    return count == 1 ? "" : name + std::to_string(count);
  };
  return "shape=" + MByN(plan, plan.rows, plan.columns) + "x" + std::to_string(plan.depth) +
         if_several(" batches=", plan.batches) + " types=" + type + "," + type + "," + type +
         " target=" + std::string(target.name) + " intrinsic=" +
         (plan.method == Method::kTiny ? "none" : Name(*plan.intrinsic, plan.swapped)) +
         " tile=" + MByN(plan, plan.tile_rows, plan.tile_columns) +
         " blocks=" + MByN(plan, plan.block_row_tiles * plan.tile_rows, plan.block_columns) + "x" +
         std::to_string(std::min(plan.block_depth, plan.depth)) + " a=" + a + " b=" + b +
         kTriangleWords[static_cast<size_t>(plan.swapped ? Transposed(plan.triangle)
                                                         : plan.triangle)] +
         if_several(" k_splits=", plan.depth_splits) + " threads=" + std::to_string(threads);
}

}  // namespace innertile
