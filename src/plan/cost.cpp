#include "plan/cost.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "plan/matrix_cost.h"

namespace innertile {
namespace {

// These come from the cores' published rates: two loads and two shuffles a cycle, less a tenth for
// loads that straddle a line.
constexpr double kLoadCycles = 0.55;
constexpr double kShuffleCycles = 0.5;

// These are fitted to the times of rival plans (`bench/run --suite W3`) on a Zen 3 and a
// Skylake-SP.
constexpr double kCallCycles = 25;
constexpr double kTileCycles = 8;  // to start and end a tile
constexpr double kRowCycles = 4;   // of a loop over a short row
constexpr double kCopyCyclesPerVector = 1.5;
constexpr double kFinishCyclesPerVector = 8;
constexpr double kStridedCyclesPerElement = 1.5;
constexpr double kQuantizeCyclesPerElement = 0.6;
constexpr double kSumLanesCycles = 6;  // for a row of dot products
constexpr double kDecodeOperationCycles = 0.3;
constexpr double kL2BytesPerCycle = 32;
constexpr double kRunStartCycles = 60;
// These were checked by `bench/blas/run products` on a Zen 5.
constexpr double kComplexStagingCyclesPerByte = 0.125;  // as the caller stores them
constexpr double kBufferedRowCycles = 20;
constexpr double kScalarProductCycles = 2;
// The times of rival plans (`bench/run --suite W3`) gave these penalties for operands beyond L1.
constexpr double kRhsBeyondL1 = 1.2;
constexpr double kLhsBeyondL1 = 1.03;
// A kernel that counts its rows adds the first to each step of a row, by its vectors, and the
// second each time that it updates a row's totals, which wait on the stack. On a Zen 3 it then
// beats expanding up to about 10 rows with one vector, and 20 to 40 with two.
constexpr std::array kCountedStepCycles = {0.19, 0.06};
constexpr double kCountedUpdateCycles = 0.3;
// The share of a fetch from memory that overlaps other work, at most.
constexpr double kHiddenByPrefetching = 0.9;
constexpr double kHiddenByHardware = 0.7;
constexpr double kHiddenByStaging = 0.25;

// These are rough estimates. `bench/run --suite W3` shows whether others choose better plans.
constexpr double kCodeBookOperations = 30;  // decode one step of one vector
constexpr double kTritOperations = 16;
constexpr double kEvictedLhsShuffles = 4;     // price a step whose lhs has left L1
constexpr double kDotsL2BytesPerLoad = 24;    // arrive from L2 in the time of one load from L1
constexpr double kLoadTieBreakCycles = 0.03;  // favour fewer loads where arithmetic is the limit
constexpr double kExpandStoreCycles = 1.2;    // store one expanded vector
// An element of a strided matrix takes the first of these where it shares its cache line with its
// neighbours, the second with a line of its own, and the third where that line has been evicted.
constexpr double kSharedLineElementCycles = 1.2;
constexpr double kOwnLineElementCycles = 2.5;
constexpr double kEvictedElementCycles = 12;

double VectorBytes(const Tiling& tiling) { return tiling.intrinsic->VectorBytes(); }
bool MasksFreely(const Tiling& tiling) {
  return WidestVectorUnit(tiling.intrinsic->needs).MasksFreely();
}

// How many vector instructions turn one step of one vector of quantized weights into operands.
double DecodeOperations(const Source& source) {
  const BlockFormat& format = *source.weights->format;
  // Each 16 bytes of a column take eight loads, twelve shuffles and four stores.
  const double transposing =
      source.IsPacked() ? 0 : 24 * Real(CeilDiv(format.bytes, 16)) * kStepValues / format.values;
  if (!format.code_book.empty()) return transposing + kCodeBookOperations;
  if (format.trits.Exists()) return transposing + kTritOperations;
  return transposing + (8 % format.codes.Bits() == 0 ? 2 : 3.5) + (format.levels.empty() ? 0 : 1);
}

double IssueCycles(const Tiling& tiling, const Target& target, double rows, double vectors) {
  return rows * vectors * IssueCycles(*tiling.intrinsic, target);
}

// What counting adds to one row of one block.
double CountedRowCycles(const Tiling& tiling, double parts) {
  const auto key = std::get<BlockMultiplyKey>(TileKey(tiling));
  if (!key.CountsRows()) return 0;
  const int updates = key.scheme.minimums == Minimums::kPerBlock ? 2 : 1;
  return parts * kCountedStepCycles[key.Vectors() - 1] + updates * kCountedUpdateCycles;
}

// The cycles that one block of a format takes in one tile. `rows` counts rows of intrinsics.
double BlockCellCycles(const Tiling& tiling, const Target& target, double rows, double vectors) {
  const WeightsLayout& weights = *tiling.rhs.layout.blocks;
  const BlockScheme& scheme = weights.scheme;
  const int height = tiling.intrinsic->Rows();
  const bool is_hidden = target.has_spare_pipes && weights.format->code_book.empty() &&
                         !weights.format->trits.Exists();
  // Spare pipes take the shifts and masks, but not the loads and stores of a transposition.
  const double exposed = !is_hidden ? 1 : (tiling.rhs.source.IsPacked() ? 0.1 : 0.7);
  const double decoding = tiling.rhs.IsStaged() ? 0
                                                : DecodeOperations(tiling.rhs.source) *
                                                      kDecodeOperationCycles * exposed;
  const double steps = Real(scheme.block) / kStepValues / height;
  const int run = tiling.rhs.IsStaged() && scheme.folds_sub_scales ? scheme.block : scheme.run;
  const double scalings = rows * height * vectors * scheme.block / run;
  const double parts = steps * scheme.PartsPerStep();
  return parts * IssueCycles(tiling, target, rows, vectors) + steps * vectors * decoding +
         scalings + rows * CountedRowCycles(tiling, parts);
}

// The cycles that one step of the intrinsic takes in one tile.
double DenseCellCycles(const Tiling& tiling, const Blocking& blocking, const Target& target,
                       double rows, double vectors) {
  const Intrinsic& intrinsic = *tiling.intrinsic;
  const Layout& rhs = tiling.rhs.layout;
  const int64_t l1 = target.caches.l1;
  double shuffles = rhs.panel.type != intrinsic.StoredRhs() ? vectors : 0;
  const double steps_per_load = intrinsic.repeats == Repeats::kFromLane
                                    ? VectorBytes(tiling) / tiling.lhs.layout.cell_bytes
                                    : 1;
  double loads = rows / steps_per_load + vectors * intrinsic.Rows();
  if (rhs.form == Form::kAlongWidth) {
    shuffles += vectors * 2 * (intrinsic.k - 1);
    loads += vectors * (intrinsic.k - 1);
  }
  if (CacheOfLhsColumns(tiling, blocking) > l1 / 2) shuffles += kEvictedLhsShuffles;
  // Unlike a packed block, the caller's operand is neither aligned nor read in one stream.
  const bool beyond_l1 = !tiling.rhs.IsStaged() && !tiling.rhs.source.IsPacked() &&
                         tiling.rows > tiling.tile_rows &&
                         blocking.columns * blocking.depth * Bytes(rhs.panel.type) > l1;
  // A tile's rows of the lhs must stay in L1 beside the rhs that streams through it.
  const bool lhs_spills =
      !tiling.IsDots() && tiling.columns > tiling.TileColumns() &&
      tiling.tile_rows * std::min(tiling.depth, blocking.depth) * Bytes(intrinsic.lhs) > l1 / 2;
  // Long dot products read both operands from L2.
  if (tiling.IsDots() && beyond_l1 &&
      tiling.tile_rows * blocking.depth * Bytes(intrinsic.lhs) > l1 / 2) {
    loads *= VectorBytes(tiling) / kDotsL2BytesPerLoad;
  }
  const double busiest = std::max(
      {IssueCycles(tiling, target, rows, vectors), Real(intrinsic.latency), loads * kLoadCycles});
  return busiest * (beyond_l1 ? kRhsBeyondL1 : 1) * (lhs_spills ? kLhsBeyondL1 : 1) +
         shuffles * kShuffleCycles / 2 + loads * kLoadTieBreakCycles;
}

// The cycles that tiles of one height take across all columns, through all depth.
double SweepCycles(const Tiling& tiling, const Blocking& blocking, const Target& target,
                   double height) {
  const Layout& rhs = tiling.rhs.layout;
  const int tall = tiling.intrinsic->Rows();
  const double rows = tall > 1 ? std::ceil(height / tall) : height;
  const auto cells = [&](int64_t tiles, int64_t vectors) -> double {
    if (tiles * vectors == 0) return 0;
    return Real(tiles) * (rhs.blocks != nullptr
                              ? BlockCellCycles(tiling, target, rows, Real(vectors))
                              : DenseCellCycles(tiling, blocking, target, rows, Real(vectors)));
  };
  if (tiling.IsDots()) {
    const int64_t step = rhs.turn_depth / kDotStepsPerTurn;
    const bool copies_tail = tiling.depth % step != 0 && !MasksFreely(tiling);
    const int64_t steps = CeilDiv(tiling.depth, step) + (copies_tail ? 4 : 0);
    const int64_t tiles = rhs.PanelCount(tiling.columns);
    return Real(steps) * cells(tiles, kDotColumns) + height * Real(tiles) * kSumLanesCycles;
  }
  const int64_t rest = tiling.columns % tiling.TileColumns();
  return Real(rhs.Cells(tiling.depth)) *
         (cells(tiling.columns / tiling.TileColumns(), tiling.tile_vectors) +
          cells(rest / rhs.panel_width, rhs.panel_width / rhs.panel.lanes) +
          cells(1, CeilDiv(rest % rhs.panel_width, rhs.panel.lanes)));
}

double MultiplyCycles(const Tiling& tiling, const Blocking& blocking, const Target& target) {
  if (tiling.intrinsic->matrix != nullptr) return MatrixCycles(tiling, blocking, target);
  const auto sweeps = [&](int64_t count, double height) {
    return count == 0 || height == 0 ? 0
                                     : Real(count) * SweepCycles(tiling, blocking, target, height);
  };
  if (!tiling.evens_last_tiles) {
    return sweeps(tiling.rows / tiling.tile_rows, tiling.tile_rows) +
           sweeps(1, Real(tiling.rows % tiling.tile_rows));
  }
  const int64_t tiles = CeilDiv(tiling.rows, tiling.tile_rows);
  return sweeps(tiles, Real(tiling.rows) / Real(tiles));
}

// Where the layout has single rows and the intrinsic is tall, each call of a kernel pairs them up.
double PairingCycles(const Tiling& tiling) {
  if (tiling.lhs.layout.panel_width == tiling.intrinsic->Rows()) return 0;
  return LaidOutBytes(tiling, tiling.lhs, RoundUp(tiling.rows, 2)) / VectorBytes(tiling);
}

double RelayoutCyclesPerElement(const Tiling& tiling, const Operand& operand) {
  if (operand.staging == Staging::kComplex) {
    return StoredBytes(operand.source, {1, 1}) * kComplexStagingCyclesPerByte;
  }
  const double vectors = Bytes(operand.layout.panel.type) / VectorBytes(tiling);
  switch (RelayoutKeyOf(operand, tiling.intrinsic->needs).order) {
    case SourceOrder::kAlongWidth:
      return vectors * kCopyCyclesPerVector;
    case SourceOrder::kAlongDepth:  // a transposed vector is loaded 16 bytes at a time
      return vectors * (0.75 + 1.25 * VectorBytes(tiling) / 16);
    default:
      return kStridedCyclesPerElement;
  }
}

// A staged block that L1 cannot hold is fetched from L2 to be written, and sent back.
double WriteBackCycles(const Tiling& tiling, const Blocking& blocking, const Target& target) {
  if (tiling.Weights() != nullptr || !tiling.rhs.IsStaged()) return 0;
  const Layout& rhs = tiling.rhs.layout;
  const int64_t block_bytes = rhs.PanelCount(std::min(tiling.columns, blocking.columns)) *
                              rhs.PanelPitch(std::min(tiling.depth, blocking.depth));
  if (block_bytes <= target.caches.l1) return 0;
  return 1.5 * Real(rhs.PanelCount(tiling.columns)) * Real(rhs.PanelPitch(tiling.depth)) /
         kCacheLine;
}

// The cycles for each element of a matrix whose columns are not side by side. A row of a tile
// touches a line in each column, which the next row may find evicted.
double StridedCycles(const Tiling& tiling, const View& view, const Target& target) {
  const int64_t each = CacheBytesEach(view.column_stride * Bytes(view.type));
  if (std::min(tiling.columns, tiling.TileColumns()) * each > target.caches.l1 / 2) {
    return kEvictedElementCycles;
  }
  return each < kCacheLine ? kSharedLineElementCycles : kOwnLineElementCycles;
}

// The share of a result that is computed, where a triangle's rows end at multiples of `columns`.
double ComputedShare(const Tiling& tiling, int64_t columns) {
  if (tiling.out.Computed().IsWhole()) return 1;
  return std::min(0.5 + 0.5 * Real(columns) / Real(tiling.columns), 1.0);
}

double StoreCycles(const Tiling& tiling, const Blocking& blocking, const Target& target) {
  const int64_t lanes = tiling.rhs.layout.panel.lanes;
  const double rows = Real(tiling.rows);
  const double blocks = Real(std::max<int64_t>(CeilDiv(tiling.depth, blocking.depth), 1));
  const double vectors = rows * Real(CeilDiv(tiling.columns, lanes));
  const double row_tiles = Real(CeilDiv(tiling.rows, tiling.tile_rows));
  const double tiles = row_tiles * Real(CeilDiv(tiling.columns, tiling.TileColumns()));
  const double calls = row_tiles * Real(CeilDiv(tiling.columns, blocking.columns));
  double cycles =
      blocks * (vectors * kCopyCyclesPerVector + tiles * kTileCycles + calls * kCallCycles);
  // Each call sums the rows of its lhs, to take the bias out.
  if (AddsBias(tiling.rhs.source.type, tiling.intrinsic->rhs)) {
    cycles += blocks * calls * tiling.tile_rows * kRowCycles;
  }
  // Between blocks of depth, the sums come from L2 and go back.
  cycles += (blocks - 1) * vectors * VectorBytes(tiling) / kL2BytesPerCycle;
  const Output& out = tiling.out;
  const double numbers = Real(out.rows) * Real(out.columns >> out.coverage.log2_parts);
  for (const View& matrix : out.steps.matrices) {
    if (std::abs(matrix.column_stride) > 1)
      cycles += numbers * StridedCycles(tiling, matrix, target);
  }
  if (out.IsFolded()) {
    cycles += numbers * kStridedCyclesPerElement + rows * kCallCycles;
  } else if (out.IsBuffered()) {
    // Each block of depth but the first copies its tiles in, as well as out.
    const double copying =
        out.view.column_stride == 1 ? 0 : numbers * StridedCycles(tiling, out.view, target);
    cycles += (2 * blocks - 1) * (rows * kBufferedRowCycles + copying);
  } else if (out.view.column_stride != 1) {
    cycles += numbers * StridedCycles(tiling, out.view, target) + vectors * kFinishCyclesPerVector;
  } else if (out.NeedsFinish(tiling.acc)) {
    cycles += vectors * kFinishCyclesPerVector;
  } else if (tiling.columns % lanes != 0 && !MasksFreely(tiling)) {
    cycles += blocks * rows * 3 * kFinishCyclesPerVector;
  }
  return cycles;
}

// The hardware prefetcher needs a few lines to notice a run of bytes, so each run starts with a
// miss.
double RunStartCycles(const Source& source, Extent whole, Extent box) {
  const double run =
      RunBytes(source, {std::min(box.depth, whole.depth), std::min(box.width, whole.width)});
  return StoredBytes(source, whole) / std::max<double>(run, kCacheLine) * kRunStartCycles;
}

double RhsMemoryCycles(const Tiling& tiling, const Blocking& blocking, const Target& target,
                       double multiply) {
  const Source& source = tiling.rhs.source;
  const Extent whole = {tiling.depth, tiling.columns};
  const double bytes = StoredBytes(source, whole);
  // A model has too many weights for any of them to be cached.
  if (source.weights == nullptr && bytes <= Real(target.caches.l2)) return 0;
  const double passes = Real(CeilDiv(tiling.rows, blocking.rows));
  const double fetch = passes * bytes * kMemoryCyclesPerByte;
  double cycles = fetch;
  if (blocking.streams) {
    cycles -= kHiddenByPrefetching * std::min(fetch, multiply);
  } else if (!source.IsPacked()) {
    cycles += passes * RunStartCycles(source, whole, {blocking.depth, blocking.columns});
    if (tiling.rhs.IsStaged()) cycles -= kHiddenByStaging * fetch;
  }
  if (tiling.rhs.layout.form != Form::kAlongWidth) return cycles;
  // Rows that are read side by side arrive fastest two lines at a time.
  if (tiling.TileColumns() * Bytes(source.type) > 2 * kCacheLine) cycles += fetch / 8;
  // They also evict each other, so further tiles of rows fetch them again.
  return tiling.ReadsRhsOnce() ? cycles : cycles + fetch;
}

double LhsMemoryCycles(const Tiling& tiling, const Blocking& blocking, const Target& target,
                       double multiply) {
  const Source& source = tiling.lhs.source;
  const double bytes = LaidOutBytes(tiling, tiling.lhs, tiling.rows);
  if (bytes <= Real(target.caches.l2) / 2) return 0;
  const double passes = Real(CeilDiv(tiling.columns, blocking.columns));
  const double fetch = passes * bytes * kMemoryCyclesPerByte;
  // A kernel prefetches for one operand, and leaves the other to the hardware.
  const double hidden = blocking.streams ? kHiddenByHardware : kHiddenByPrefetching;
  const double starts = source.IsAlongDepth()
                            ? 0
                            : RunStartCycles(source, {tiling.depth, tiling.rows},
                                             {blocking.depth, blocking.lhs_group_rows});
  return fetch - hidden * std::min(fetch, multiply) + passes * starts;
}

// Sums that L2 cannot keep from one block of depth to the next are fetched again, and written back.
double SumsMemoryCycles(const Tiling& tiling, const Blocking& blocking, const Target& target) {
  const double row_bytes = Real(std::min(tiling.columns, blocking.columns) * Bytes(tiling.acc));
  if (tiling.intrinsic->matrix != nullptr || tiling.Weights() != nullptr ||
      Real(blocking.rows) * row_bytes <= Real(target.caches.l2) / 2) {
    return 0;
  }
  const double returns = Real(std::max<int64_t>(CeilDiv(tiling.depth, blocking.depth) - 1, 0));
  return returns * Real(tiling.rows) * Real(tiling.columns * Bytes(tiling.acc)) * 2 *
         kMemoryCyclesPerByte * (1 - kHiddenByHardware);
}

}  // namespace

double StageLhsCycles(const Tiling& tiling, const Blocking& blocking, int64_t rows) {
  const Operand& lhs = tiling.lhs;
  if (!lhs.IsStaged()) return 0;
  const bool quantizes = lhs.staging == Staging::kQuantize;
  const double per_element =
      quantizes ? kQuantizeCyclesPerElement : RelayoutCyclesPerElement(tiling, lhs);
  const int64_t calls =
      CeilDiv(rows, blocking.lhs_group_rows) * CeilDiv(tiling.depth, blocking.depth);
  const bool along_depth = lhs.source.IsAlongDepth();
  // A transpose takes whole squares.
  if (!quantizes && !along_depth && lhs.source.IsAlongWidth()) {
    rows = RoundUp(rows, tiling.intrinsic->lanes);
  }
  return Real(rows) * (Real(tiling.depth) * per_element + (along_depth ? kRowCycles : 0)) +
         Real(calls) * 2 * kCallCycles;
}

double StageRhsCycles(const Tiling& tiling, int64_t columns) {
  const Operand rhs = EdgeOperand(tiling);
  if (!rhs.IsStaged()) return 0;
  if (!tiling.rhs.IsStaged()) columns = tiling.columns % tiling.rhs.layout.panel_width;
  if (rhs.staging == Staging::kExpand) {
    const double vectors = Real(rhs.layout.PanelCount(columns)) *
                           Real(rhs.layout.PanelBytes(tiling.depth)) / VectorBytes(tiling);
    return vectors * (kExpandStoreCycles + DecodeOperations(rhs.source) * kDecodeOperationCycles);
  }
  return Real(RoundUp(columns, tiling.intrinsic->lanes)) * Real(tiling.depth) *
             RelayoutCyclesPerElement(tiling, rhs) +
         2 * kCallCycles;
}

Cost Estimate(const Tiling& tiling, const Blocking& blocking, const Target& target) {
  if (tiling.IsScalar()) {
    const double sums = tiling.out.coverage.Count(tiling.rows, tiling.columns);
    return {.multiply = sums * Real(tiling.depth) * kScalarProductCycles,
            .store = Real(tiling.rows) * kBufferedRowCycles};
  }
  const double tiles_share =
      ComputedShare(tiling, tiling.tile_rows + tiling.rhs.layout.panel.lanes);
  const double blocks_share = ComputedShare(tiling, blocking.columns);
  const double column_blocks = Real(CeilDiv(tiling.columns, blocking.columns));
  const double row_blocks = Real(CeilDiv(tiling.rows, blocking.rows));
  const double multiply = MultiplyCycles(tiling, blocking, target) * tiles_share +
                          PairingCycles(tiling) * column_blocks;
  return {
      .multiply = multiply,
      .store = StoreCycles(tiling, blocking, target) * tiles_share,
      .stage_lhs = StageLhsCycles(tiling, blocking, tiling.rows) *
                   (tiling.lhs.StagesWholeRows() ? 1 : column_blocks * blocks_share),
      .stage_rhs =
          (StageRhsCycles(tiling, tiling.columns) + WriteBackCycles(tiling, blocking, target)) *
          row_blocks,
      .memory = RhsMemoryCycles(tiling, blocking, target, multiply) +
                LhsMemoryCycles(tiling, blocking, target, multiply / blocks_share) * blocks_share +
                SumsMemoryCycles(tiling, blocking, target) * tiles_share};
}

}  // namespace innertile
