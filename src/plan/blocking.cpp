#include "plan/blocking.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "plan/catalogue.h"
#include "plan/limits.h"
#include "plan/storage.h"

namespace innertile {
namespace {

// What one cache block of the rhs may take.
struct BlockLimits {
  int64_t depth;
  int64_t bytes;
  Prefetching prefetching;
};

// Where no part of the rhs is read twice, a block need not fit any cache.
constexpr int64_t kUncachedBlockBytes = 16 * kMiB;

// These suit complex products in `bench/blas/run products`, on a Zen 5.
constexpr int64_t kShallowComplexBytes = 512;   // of a row of the lhs
constexpr int64_t kFoldedRowBytes = 32 * kKiB;  // of a row of the result
constexpr int64_t kFoldedStreams = 16;

bool IsInRows(const Tiling& tiling) { return tiling.rhs.source.IsAlongWidth() && !tiling.IsDots(); }

// A model has too many weights for any but the smallest to be cached.
bool IsFromMemory(const Tiling& tiling, const Caches& caches) {
  if (tiling.Weights() != nullptr) return tiling.columns * tiling.depth >= 32 * kKiB;
  return StoredBytes(tiling.rhs.source, {tiling.depth, tiling.columns}) > Real(caches.l2);
}

// With few rows the time goes to staging, and memory is fastest along long rows of the rhs.
bool HasFewComplexRows(const Tiling& tiling) {
  return tiling.rhs.staging == Staging::kComplex && tiling.rhs.source.IsAlongWidth() &&
         tiling.rows <= 2 * kMostTileRows;
}

int64_t DeepBlock(const Tiling& tiling, const Target& target, const BlockBudget& budget) {
  if (tiling.Weights() != nullptr) return tiling.Weights()->block_depth;
  const Layout& layout = tiling.rhs.layout;
  if (tiling.IsDots()) {
    return EvenPart(tiling.depth, kDeepestDotBytes / Bytes(tiling.intrinsic->lhs),
                    layout.turn_depth);
  }
  if (HasFewComplexRows(tiling)) {
    return EvenPart(tiling.depth, kShallowComplexBytes / Bytes(tiling.acc), layout.turn_depth);
  }
  const int64_t usual = BlockDepth(target, *tiling.intrinsic, tiling.depth);
  const int64_t room = budget.rhs_bytes / layout.cell_bytes * layout.cell_depth;
  return tiling.rhs.IsStaged() && room < usual ? EvenPart(tiling.depth, room, layout.turn_depth)
                                               : usual;
}

// The block stays in L2 while all tiles of rows pass it.
BlockLimits ResidentBlock(const Tiling& tiling, const Caches& caches, const BlockBudget& budget,
                          int64_t depth) {
  if (tiling.ReadsRhsOnce() && (tiling.IsDots() || tiling.rhs.layout.IsDecodedByKernel())) {
    return {depth, kUncachedBlockBytes, Prefetching::kNothing};
  }
  const Layout& lhs = tiling.lhs.layout;
  const bool lhs_is_far =
      tiling.rows > tiling.tile_rows &&
      lhs.PanelCount(tiling.rows) * lhs.PanelBytes(tiling.depth) > caches.l2 / 4;
  return {depth, budget.rhs_bytes, lhs_is_far ? Prefetching::kNextRows : Prefetching::kNothing};
}

// Memory is fastest along its rows, so the block is a few long ones, and the sums stay cached.
BlockLimits StreamedRows(const Tiling& tiling, const Caches& caches, int64_t deep_block) {
  constexpr int64_t kFewRows = 16;
  const int64_t cell_depth = tiling.rhs.layout.cell_depth;
  int64_t steps = tiling.rhs.IsStaged() ? 64 : 32;
  BlockLimits limits = {.bytes = caches.l2 / 4, .prefetching = Prefetching::kNextBlock};
  if (tiling.ReadsRhsOnce()) {
    steps = std::min<int64_t>(kFewRows / cell_depth, kStepsPerTurn);
    limits = {.bytes = 32 * kKiB, .prefetching = Prefetching::kNothing};
  } else if (tiling.rows <= kFewRows && tiling.rhs.IsStaged() &&
             tiling.rhs.source.type == tiling.acc) {
    // Staging takes as long as multiplying here, and is faster into L1.
    steps = kFewRows;
    limits.bytes = 16 * kKiB;
  }
  // Short rows share their pages, so more of them make no more streams.
  const int64_t short_rows = limits.bytes / (tiling.columns * Bytes(tiling.rhs.source.type));
  limits.depth =
      EvenPart(tiling.depth, std::min(std::max(steps * cell_depth, short_rows), deep_block),
               std::min<int64_t>(steps, kStepsPerTurn) * cell_depth);
  if (limits.prefetching == Prefetching::kNothing) limits.bytes = kUncachedBlockBytes;
  return limits;
}

// A block is multiplied while the next one arrives, so both must fit in L2 beside the rest.
BlockLimits StreamedBlock(const Tiling& tiling, const Caches& caches, int64_t depth) {
  if (IsInRows(tiling) && tiling.Weights() == nullptr) return StreamedRows(tiling, caches, depth);
  if (tiling.ReadsRhsOnce() && tiling.rhs.layout.IsDecodedByKernel()) {
    // Columns that lie whole in memory are read to their ends before the next panel's begin.
    const bool cuts_columns = tiling.rhs.source.IsAlongDepth() && depth < tiling.depth;
    return {depth, cuts_columns ? 0 : kUncachedBlockBytes, Prefetching::kJustAhead};
  }
  // Each panel of a wide tile is a stream of its own.
  if (tiling.ReadsRhsOnce() && tiling.IsWide() && !IsInRows(tiling)) {
    return {depth, kUncachedBlockBytes, Prefetching::kNothing};
  }
  return {depth, std::clamp(tiling.rows * 4 * kKiB, 64 * kKiB, std::max(64 * kKiB, caches.l2 / 4)),
          Prefetching::kNextBlock};
}

Blocking CutBlocks(const Tiling& tiling, const Caches& caches, const BlockBudget& budget,
                   const BlockLimits& limits, bool streams) {
  const Layout& rhs = tiling.rhs.layout;
  const int64_t sum_bytes = Bytes(tiling.acc);
  const int64_t column_bytes = CeilDiv(rhs.PanelBytes(limits.depth), rhs.panel_width);
  const int64_t most_sums = streams ? caches.l2 / 4 / tiling.rows : kMostSumsBytes / kMostTileRows;
  Blocking blocking = {
      .streams = streams,
      .rows = tiling.rows,
      .columns =
          EvenPart(tiling.columns, std::min(limits.bytes / column_bytes, most_sums / sum_bytes),
                   tiling.TileColumns()),
      .depth = limits.depth,
      .prefetching = limits.prefetching,
      .sums_in_out = budget.sums_may_wait_in_out,
      .split_depth = tiling.depth};
  if (!blocking.sums_in_out && blocking.depth < tiling.depth) {
    const int64_t row_bytes = RoundUp(blocking.columns * sum_bytes, kCacheLine) + kCacheLine;
    blocking.rows = EvenPart(tiling.rows, budget.sums_bytes / row_bytes, tiling.tile_rows);
  }
  // Short rows share the cost of a call, and a transposed lhs is read a few cache lines wide.
  const Layout& lhs = tiling.lhs.layout;
  const int64_t group_bytes = tiling.lhs.source.IsAlongDepth() ? 4 * kKiB : kMostLhsBytes / 2;
  const int64_t tile_bytes = lhs.PanelCount(tiling.tile_rows) * lhs.PanelPitch(blocking.depth);
  blocking.lhs_group_rows = tiling.tile_rows * std::clamp<int64_t>(group_bytes / tile_bytes, 1, 16);
  return blocking;
}

// A fold takes all rows at once, and their sums wait in scratch until it does.
Blocking FoldedBlocks(const Tiling& tiling, const Caches& caches) {
  const int64_t bytes = Bytes(tiling.acc);
  const Layout& rhs = tiling.rhs.layout;
  int64_t depth = kDeepestDotBytes / 2 / bytes;
  if (!tiling.IsDots()) {
    // Memory is fastest along a few long rows. Short rows share their pages and cache lines.
    const int64_t stride = std::max(std::abs(tiling.rhs.source.depth_stride), bytes);
    // A cached rhs affords twice as many, which halves the passes over the sums.
    const int64_t streams = kFoldedStreams * (IsFromMemory(tiling, caches) ? 1 : 2);
    depth = std::min(depth / 2, std::max(caches.l1 / stride, streams));
  }
  depth = EvenPart(tiling.depth, depth, rhs.turn_depth);
  int64_t columns = kFoldedRowBytes / bytes / (tiling.out.columns / tiling.columns);
  // Later tiles of rows find the block in L2.
  if (!tiling.ReadsRhsOnce()) columns = std::min(columns, caches.l2 / 2 / (depth * bytes));
  return {.streams = !tiling.IsDots() || IsFromMemory(tiling, caches),
          .rows = tiling.rows,
          .columns = EvenPart(tiling.columns, columns, tiling.TileColumns()),
          .depth = depth,
          .lhs_group_rows = tiling.rows,
          .split_depth = tiling.depth};
}

Blocking OneBlock(const Tiling& tiling) {
  return {.rows = tiling.rows,
          .columns = tiling.columns,
          .depth = std::max<int64_t>(tiling.depth, 1),
          .lhs_group_rows = tiling.rows,
          .split_depth = tiling.depth};
}

// Lines that are far apart evict each other, so only a compact operand can be read in place again
// and again.
bool StaysCached(const Tiling& tiling, const Blocking& blocking, const Caches& caches) {
  if (CacheOfLhsColumns(tiling, blocking) > caches.l2 / 4) return false;
  if (tiling.rhs.layout.form != Form::kAlongWidth || blocking.streams) return true;
  const Source& rhs = tiling.rhs.source;
  const int64_t few_tiles = rhs.type == tiling.acc ? 4 : 1;
  const bool is_brief =
      tiling.rows <= few_tiles * tiling.tile_rows && !IsFromMemory(tiling, caches);
  return is_brief || std::abs(rhs.depth_stride) <= caches.l2 / 4 / blocking.depth;
}

// A chunk reads its operands through all its depth, which leaves many threads too few chunks. A
// complex or triangular result costs more to cut up, so there K counts as long beside its sides.
bool IsLong(const Tiling& tiling) {
  const Output& out = tiling.out;
  if (!IsComplex(out.view.type) && out.coverage.IsWhole()) return tiling.depth >= 4096;
  return tiling.depth / tiling.DepthParts() >=
         2 * std::max(out.rows, out.columns >> out.coverage.log2_parts);
}

}  // namespace

BlockBudget LibraryBudget(const Tiling& tiling, const Caches& caches) {
  // Where the sums of weights wait depends on M, so alpha and beta must not be applied before then.
  const bool rounds_alike = tiling.Weights() == nullptr || !IsFloat(tiling.acc) ||
                            !(tiling.out.steps.has_alpha || tiling.out.steps.has_beta);
  return {.rhs_bytes = caches.l2 / 2,
          .sums_bytes = kMostSumsBytes,
          .sums_may_wait_in_out = !tiling.out.IsWrittenOnce(tiling.acc) && rounds_alike};
}

void ForEachBlocking(const Tiling& tiling, const Target& target, const BlockBudget& budget,
                     const std::function<void(const Blocking&)>& visit) {
  const Caches& caches = target.caches;
  if (tiling.IsScalar()) return visit(OneBlock(tiling));
  if (tiling.out.IsFolded()) return visit(FoldedBlocks(tiling, caches));
  const auto offer = [&](const BlockLimits& limits, bool streams) {
    const Blocking blocking = CutBlocks(tiling, caches, budget, limits, streams);
    if (StaysCached(tiling, blocking, caches)) visit(blocking);
  };
  const int64_t depth = DeepBlock(tiling, target, budget);
  offer(ResidentBlock(tiling, caches, budget, depth), false);
  if (HasFewComplexRows(tiling)) return;
  // A matrix unit is done too soon to hide the fetching of a plain operand's next block. The blocks
  // of streams are shaped for real numbers, and for rows that each read all columns.
  const bool may_stream = (tiling.intrinsic->matrix == nullptr || tiling.Weights() != nullptr) &&
                          tiling.rhs.staging != Staging::kComplex && tiling.out.coverage.IsWhole();
  if (may_stream && IsFromMemory(tiling, caches)) {
    offer(StreamedBlock(tiling, caches, depth), true);
  }
  if (tiling.Weights() != nullptr || tiling.IsDots()) return;
  // Shallow blocks are wide, so the lhs passes less often. Deep ones spare passes over the sums.
  const Layout& rhs = tiling.rhs.layout;
  const int64_t usual = UsualDepth(target, *tiling.intrinsic);
  for (const int64_t most : {usual / 2, 2 * usual}) {
    const int64_t other = EvenPart(tiling.depth, most, rhs.turn_depth);
    if (other != depth &&
        rhs.PanelCount(tiling.TileColumns()) * rhs.PanelBytes(other) <= budget.rhs_bytes) {
      offer(ResidentBlock(tiling, caches, budget, other), false);
    }
  }
}

void SplitDepth(const Tiling& tiling, double cycles, Blocking& blocking) {
  if (tiling.Weights() != nullptr || tiling.batches > 1 || tiling.depth < 2 * blocking.depth)
    return;
  const int64_t tiles =
      CeilDiv(tiling.rows, tiling.tile_rows) * CeilDiv(tiling.columns, tiling.TileColumns());
  // Threads stream whole rows faster than they would stream a part of each.
  const bool streams_rows = blocking.streams && IsInRows(tiling);
  const bool is_long = IsLong(tiling);
  if (tiles >= 2 * kMostDepthSplits && !streams_rows && !is_long) return;
  const int64_t bytes =
      tiling.out.rows * RoundUp(tiling.out.columns * Bytes(tiling.acc), kCacheLine);
  // A split costs the storing and adding of its sums, and all together may add 2% to the time.
  const double split_cycles = 300 + 0.25 * Real(bytes);
  const int64_t most = std::min(kMostDepthSplits, kMostSplitBytes / bytes);
  const auto splits = static_cast<int64_t>(std::min(0.02 * cycles / split_cycles, Real(most)));
  if (splits < (streams_rows && !is_long ? 8 : 2)) return;
  // A split is whole blocks. Always rounding that up could halve the number of splits.
  const int64_t blocks = CeilDiv(tiling.depth, blocking.depth);
  blocking.split_depth =
      blocking.depth * std::max(CeilDiv(blocks, most), (blocks + splits / 2) / splits);
  blocking.depth_splits = CeilDiv(tiling.depth, blocking.split_depth);
}

int64_t CacheBytesEach(int64_t stride_bytes) {
  const int64_t bytes = std::abs(stride_bytes);
  return std::max(std::min(bytes, kCacheLine), std::gcd(bytes, 4 * kKiB));
}

int64_t CacheOfLhsColumns(const Tiling& tiling, const Blocking& blocking) {
  if (tiling.lhs.layout.form != Form::kAlongWidth) return 0;
  return std::min(tiling.depth, blocking.depth) * CacheBytesEach(tiling.lhs.source.depth_stride);
}

}  // namespace innertile
