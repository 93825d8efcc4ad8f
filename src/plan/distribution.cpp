#include "plan/distribution.h"

#include <algorithm>
#include <limits>
#include <ranges>

#include "plan/cost.h"
#include "plan/limits.h"

namespace innertile {
namespace {

// Traces of two threads on a Zen 3 gave these: moving a line of C that a neighbouring chunk also
// writes, and the time until streams from memory are at full speed.
constexpr double kSharedLineCycles = 40;
constexpr double kStreamStartCycles = 3000;
// On an Emerald Rapids, moving a line adds this much for a matrix unit, which has too little work
// to hide it.
constexpr double kMatrixSharedLineCycles = 160;

// Distributions are weighed by their waste: what they add to each thread's time.
class Distributor {
 public:
  Distributor(const Tiling& tiling, const Blocking& blocking, double cycles, int threads)
      : tiling_(tiling), blocking_(blocking), cycles_(cycles), threads_(threads) {}

  Distribution Choose() {
    Distribution trial = {.threads = threads_};
    if (tiling_.lhs.StagesWholeRows()) Share(trial, true, false);
    best_ = trial;
    CutLines(best_, false, blocking_.rows, cycles_);
    if (threads_ == 1) return best_;
    WeighLines(trial, cycles_, 0);
    if (tiling_.Weights() == nullptr && tiling_.batches == 1 && tiling_.depth > 0 &&
        !tiling_.out.IsFolded()) {
      WeighSharing(false, true);
      WeighSharing(true, false);
      WeighSharing(true, true);
    }
    best_.threads = static_cast<int>(std::min<int64_t>(threads_, best_.multiplying.units));
    return best_;
  }

 private:
  [[nodiscard]] bool IsTriangle() const { return !tiling_.out.Computed().IsWhole(); }

  [[nodiscard]] double ExposedLineCycles() const {
    return tiling_.intrinsic->matrix == nullptr ? 0 : kMatrixSharedLineCycles;
  }

  // The cycles that it costs to read an operand again, staging included.
  [[nodiscard]] double LhsPassCycles(const Distribution& trial, int64_t rows) const {
    return (trial.shared_lhs.Exists() ? 0 : StageLhsCycles(tiling_, blocking_, rows)) +
           LaidOutBytes(tiling_, tiling_.lhs, rows) * kMemoryCyclesPerByte / 8;
  }
  [[nodiscard]] double RhsPassCycles(const Distribution& trial, int64_t columns) const {
    if (trial.shared_rhs.Exists()) {
      return LaidOutBytes(tiling_, tiling_.rhs, columns) * kMemoryCyclesPerByte / 2;
    }
    return StageRhsCycles(tiling_, columns) +
           StoredBytes(tiling_.rhs.source, {tiling_.depth, columns}) * kMemoryCyclesPerByte / 2;
  }

  void Share(Distribution& trial, bool lhs, bool rhs) const {
    double cycles = 0;
    const auto add = [&](const Operand& operand, int64_t width, double instructions) {
      const double bytes = StoredBytes(operand.source, {tiling_.depth, width}) +
                           LaidOutBytes(tiling_, operand, width);
      cycles += Real(tiling_.batches) * (instructions + bytes * kMemoryCyclesPerByte / 2);
    };
    if (lhs) {
      trial.shared_lhs = SharedLhs(tiling_, blocking_);
      add(tiling_.lhs, tiling_.rows, StageLhsCycles(tiling_, blocking_, tiling_.rows));
    }
    if (rhs) {
      trial.shared_rhs = SharedRhs(tiling_, blocking_);
      add(tiling_.rhs, tiling_.columns, StageRhsCycles(tiling_, tiling_.columns));
    }
    const int64_t units = std::max(trial.shared_lhs.pieces, trial.shared_rhs.pieces);
    trial.staging = {units, 1, cycles / Real(units), kChunkCycles};
  }

  // Sharing makes each further pass over an operand cheaper, at the price of a stage to wait for.
  void WeighSharing(bool lhs, bool rhs) {
    if ((lhs && !tiling_.lhs.IsStaged()) || (rhs && !tiling_.rhs.IsStaged())) return;
    // With a stride of 0, an operand can have more values than its bytes could be counted for.
    const int64_t most =
        MostSharedOperands(tiling_.rows, tiling_.columns, tiling_.depth, tiling_.acc, threads_);
    if ((lhs ? tiling_.rows : 0) + (rhs ? tiling_.columns : 0) > most / tiling_.depth) return;
    Distribution trial = {.threads = threads_};
    Share(trial, lhs, rhs);
    if (trial.shared_lhs.batch_bytes + trial.shared_rhs.batch_bytes > most) return;
    const double saved = (lhs ? Real(CeilDiv(tiling_.columns, blocking_.columns)) *
                                    StageLhsCycles(tiling_, blocking_, tiling_.rows)
                              : 0) +
                         (rhs ? Real(CeilDiv(tiling_.rows, blocking_.rows)) *
                                    StageRhsCycles(tiling_, tiling_.columns)
                              : 0);
    const double staging = Real(trial.staging.units) * trial.staging.unit_cycles;
    // All threads begin that stage together, so they end it within a unit of each other.
    const double waiting = kChunkCycles + trial.staging.unit_cycles / 2;
    WeighLines(trial, cycles_ - saved, (staging - saved) / threads_ + waiting);
  }

  void CutLines(Distribution& trial, bool along_rows, int64_t width, double cycles) const {
    const int64_t across = along_rows ? tiling_.columns : tiling_.rows;
    const int64_t line_tiles = along_rows ? CeilDiv(tiling_.rows, tiling_.tile_rows)
                                          : CeilDiv(tiling_.columns, tiling_.TileColumns());
    trial.along_rows = along_rows;
    trial.line_width = width;
    trial.lines = CeilDiv(across, width);
    trial.line_tiles = line_tiles;
    const int64_t units = tiling_.batches * blocking_.depth_splits * trial.lines * line_tiles;
    width = std::min(width, across);
    const double pass = along_rows ? RhsPassCycles(trial, width) : LhsPassCycles(trial, width);
    // Neighbouring ranges of columns share a cache line in each row of C.
    const double edges = along_rows ? 0 : (kSharedLineCycles + ExposedLineCycles()) * Real(width);
    trial.multiplying = {.units = units,
                         .line_units = IsTriangle() ? trial.lines * line_tiles : line_tiles,
                         .unit_cycles = cycles / Real(units),
                         .chunk_cycles = kChunkCycles + edges +
                                         (blocking_.streams ? kStreamStartCycles : 0) +
                                         pass / Real(blocking_.depth_splits)};
  }

  // A line along the rows is one block of columns, so it has no next block to prefetch. It would
  // also part the rows of a fold.
  [[nodiscard]] bool NeedsLinesAlongColumns() const {
    const bool prefetches_rhs = blocking_.prefetching == Prefetching::kNextBlock ||
                                blocking_.prefetching == Prefetching::kJustAhead;
    return tiling_.out.IsFolded() || (prefetches_rhs && tiling_.depth <= blocking_.depth &&
                                      tiling_.columns > 4 * blocking_.columns);
  }

  // Every chunk reads or stages the whole block that its line is as wide as. Narrower lines make
  // small chunks nearer to square, at the price of more passes over the other operand.
  void WeighLines(Distribution trial, double cycles, double sunk_waste) {
    for (const bool along_rows : {false, true}) {
      if (along_rows && NeedsLinesAlongColumns()) return;
      // A triangle's longest columns would be units of twice the usual work.
      if (!along_rows && IsTriangle()) continue;
      const int64_t across = along_rows ? tiling_.columns : tiling_.rows;
      const int64_t tile = along_rows ? tiling_.TileColumns() : tiling_.tile_rows;
      int64_t width = along_rows ? blocking_.columns : blocking_.rows;
      const int64_t fewest_lines = CeilDiv(across, width);
      // Narrower lines along the rows have more neighbours to share cache lines of C with.
      const double line_cycles =
          Real(tiling_.batches) *
          (kChunkCycles + (along_rows ? LhsPassCycles(trial, tiling_.rows) +
                                            ExposedLineCycles() * Real(tiling_.rows)
                                      : RhsPassCycles(trial, tiling_.columns)));
      for (;; width = EvenPart(across, RoundUp(width / 2, tile), tile)) {
        const double added = Real(CeilDiv(across, width) - fewest_lines) * line_cycles;
        if (sunk_waste + added / threads_ >= least_waste_) break;
        CutLines(trial, along_rows, width, cycles + added);
        const double waste = sunk_waste + added / threads_ + Waste(trial.multiplying, threads_);
        if (waste < least_waste_) least_waste_ = waste, best_ = trial;
        if (width <= tile || trial.line_tiles == 1 || tiling_.out.IsFolded()) break;
      }
    }
  }

  const Tiling& tiling_;
  const Blocking& blocking_;
  double cycles_;
  int threads_;
  Distribution best_ = {};
  double least_waste_ = std::numeric_limits<double>::infinity();
};

}  // namespace

Distribution Distribute(const Tiling& tiling, const Blocking& blocking, double cycles,
                        int threads) {
  return Distributor(tiling, blocking, cycles, UsefulThreads(cycles, threads)).Choose();
}

Range TilesOf(const Tiling& tiling, const Distribution& distribution, Range units) {
  const Coverage coverage = tiling.out.Computed();
  // With one thread, the only chunk is the whole.
  if (coverage.IsWhole() || !distribution.along_rows) return units;
  const int64_t line_tiles = distribution.line_tiles;
  const int64_t each = distribution.lines * line_tiles;
  const double total = coverage.Count(tiling.rows, tiling.columns);
  const auto work_before = [&](int64_t tile) {
    const int64_t strip = distribution.lines - 1 - tile / line_tiles;
    const Range columns =
        RangeFrom(strip * distribution.line_width, distribution.line_width, tiling.columns);
    const int64_t row = tile % line_tiles * tiling.tile_rows;
    return total - coverage.Count(tiling.rows, columns.end) + coverage.Count(row, columns.end) -
           coverage.Count(row, columns.begin);
  };
  const auto first_tile = [&](int64_t unit) {
    const double wanted = total * Real(unit % each) / Real(each);
    return RoundDown(unit, each) +
           *std::ranges::partition_point(std::views::iota(int64_t{0}, each),
                                         [&](int64_t tile) { return work_before(tile) < wanted; });
  };
  return {first_tile(units.begin), first_tile(units.end)};
}

Portion PortionOf(const Tiling& tiling, const Blocking& blocking, const Distribution& distribution,
                  Range tiles, int64_t line) {
  const int64_t each = distribution.line_tiles;
  tiles = {std::max<int64_t>(tiles.begin - line * each, 0),
           std::min(tiles.end - line * each, each)};
  // The last line and split may be short. They go first, so that the chunks at the end of the
  // schedule take as long as it expects.
  const int64_t strip = distribution.lines - 1 - line % distribution.lines;
  const int64_t split =
      blocking.depth_splits - 1 - line / distribution.lines % blocking.depth_splits;
  const auto scaled = [](Range range, int64_t size, int64_t limit) {
    return Range{range.begin * size, std::min(range.end * size, limit)};
  };
  const Range one_line = {strip, strip + 1};
  const bool along_rows = distribution.along_rows;
  return {.batch = line / distribution.lines / blocking.depth_splits,
          .split = split,
          .rows = along_rows ? scaled(tiles, tiling.tile_rows, tiling.rows)
                             : scaled(one_line, distribution.line_width, tiling.rows),
          .columns = along_rows ? scaled(one_line, distribution.line_width, tiling.columns)
                                : scaled(tiles, tiling.TileColumns(), tiling.columns),
          .depth = scaled({split, split + 1}, blocking.split_depth, tiling.depth)};
}

}  // namespace innertile
