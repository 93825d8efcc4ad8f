// The part of a plan that depends on the thread count: chunks and scratch.
#include "plan/distribute.h"

#include <algorithm>
#include <limits>

#include "plan/cost.h"
#include "plan/limits.h"
#include "plan/sharing.h"

namespace innertile {
namespace {

constexpr double kLeastThreadCycles = 6000;

// Claiming a chunk, and starting it on cold caches.
constexpr double kChunkCycles = 500;
constexpr double kSharedLineCycles = 40;
// Until streams from memory are at full speed.
constexpr double kStreamStartCycles = 3000;

Workload WorkloadAlong(const Plan& plan, bool along_rows) {
  const int64_t blocks =
      along_rows ? CeilDiv(plan.columns, plan.block_columns) : CeilDiv(plan.rows, plan.block_rows);
  const int64_t line_units =
      along_rows ? CeilDiv(plan.rows, plan.tile_rows) : CeilDiv(plan.columns, plan.tile_columns);
  const int64_t units = plan.batches * plan.depth_splits * blocks * line_units;
  const double pass = along_rows ? RhsPassCycles(plan, std::min(plan.columns, plan.block_columns))
                                 : LhsPassCycles(plan, plan.block_rows);
  // Neighbouring ranges of columns share a cache line in each row of C.
  const double edges = along_rows ? 0 : kSharedLineCycles * static_cast<double>(plan.block_rows);
  return {.units = units,
          .line_units = line_units,
          .unit_cycles = plan.cycles / static_cast<double>(units),
          .chunk_cycles = kChunkCycles + edges + (plan.choice.streaming ? kStreamStartCycles : 0) +
                          pass / static_cast<double>(plan.depth_splits)};
}

// What splitting this way adds to each thread's time: overheads, and waiting for the last unit.
double Waste(const Workload& work) { return 6 * work.chunk_cycles + work.unit_cycles / 2; }

// Few threads get only as many chunks as the work repays.
double WasteOfFew(const Workload& work, int threads) {
  return Schedule(work, threads).Chunks() * work.chunk_cycles / threads + work.unit_cycles / 2;
}

// A line along the rows is one block of columns, so it cannot prefetch the next.
bool NeedsLinesAlongColumns(const Plan& plan) {
  return plan.prefetches_rhs && plan.depth <= plan.block_depth &&
         plan.columns > 4 * plan.block_columns;
}

int64_t& BlockAcross(Plan& plan) {
  return plan.chunks_along_rows ? plan.block_columns : plan.block_rows;
}

// Every chunk reads or packs the whole block that its line is as wide as. For many threads the
// lines are narrowed, so that small chunks are near square, at the price of more passes over the
// other operand. Neither block size bears on the order of summation.
// Returns what the best lines add to each thread's time.
double ChooseLinesForMany(Plan& plan, int threads) {
  const Plan whole = plan;
  double least = std::numeric_limits<double>::infinity();
  for (const bool along_rows : {false, true}) {
    if (along_rows && NeedsLinesAlongColumns(whole)) break;
    Plan trial = whole;
    trial.chunks_along_rows = along_rows;
    int64_t& block = BlockAcross(trial);
    const int64_t size = along_rows ? whole.columns : whole.rows;
    const int64_t tile = along_rows ? whole.tile_columns : whole.tile_rows;
    const int64_t fewest_lines = CeilDiv(size, block);
    const double line_cycles = static_cast<double>(whole.batches) *
                               (kChunkCycles + (along_rows ? LhsPassCycles(whole, whole.rows)
                                                           : RhsPassCycles(whole, whole.columns)));
    for (;; block = EvenPart(size, RoundUp(block / 2, tile), tile)) {
      const double added = static_cast<double>(CeilDiv(size, block) - fewest_lines) * line_cycles;
      trial.workload = WorkloadAlong(trial, along_rows);
      trial.workload.unit_cycles += added / static_cast<double>(trial.workload.units);
      const double waste =
          added / threads + 6 * trial.workload.chunk_cycles + 2 * trial.workload.unit_cycles;
      if (waste < least) least = waste, plan = trial;
      if (block <= tile || trial.workload.line_units == 1) break;
    }
  }
  return least;
}

// Sharing makes each further pass over an operand cheaper, at the price of a stage to wait for.
void ChooseSharingAndLines(Plan& plan, const Problem& problem, int threads) {
  const Plan unshared = plan;
  double least = std::numeric_limits<double>::infinity();
  for (const bool lhs : {false, true}) {
    for (const bool rhs : {false, true}) {
      std::optional<Plan> trial = WithSharing(unshared, problem, lhs, rhs);
      if (!trial) continue;
      double waste = 0;
      if (lhs || rhs) {
        const double saved = PrivatePackingCycles(unshared) - PrivatePackingCycles(*trial);
        trial->cycles -= saved;
        waste = (SharedPackingCycles(*trial) - saved) / threads + Waste(SharingWorkload(*trial));
      }
      waste += ChooseLinesForMany(*trial, threads);
      trial->cycles = unshared.cycles;
      if (waste < least) least = waste, plan = *trial;
    }
  }
}

void LayOutScratch(Plan& plan) {
  int64_t panels = 0;
  if (plan.choice.rhs_access == RhsAccess::kPacked) {
    panels = plan.shares_rhs ? 0 : CeilDiv(plan.block_columns, plan.panel_width);
  } else if (plan.PacksEdge()) {
    panels = 1;
  }
  plan.lhs_scratch_offset = panels * plan.PanelPitch(plan.block_depth);

  plan.sums_scratch_offset = plan.lhs_scratch_offset;
  if (plan.lhs_access == LhsAccess::kPacked) {
    plan.lhs_pitch = plan.LhsPitch(plan.block_depth);
    plan.sums_scratch_offset += plan.lhs_pack_rows * plan.lhs_pitch;
  } else if (plan.lhs_access == LhsAccess::kShared) {
    plan.lhs_pitch = plan.LhsPitch(plan.depth);
    plan.shared_rhs_offset = plan.batches * plan.rows * plan.lhs_pitch;
  }
  plan.split_sums_offset = plan.shared_rhs_offset + (plan.shares_rhs ? SharedRhsBytes(plan) : 0);
  plan.shared_scratch_bytes = plan.split_sums_offset;

  plan.thread_scratch_bytes = plan.sums_scratch_offset;
  if (plan.depth_splits > 1) {
    plan.sums_pitch = RoundUp(plan.columns * Bytes(plan.acc), kCacheLine);
    plan.shared_scratch_bytes += plan.depth_splits * plan.rows * plan.sums_pitch;
  } else if (!plan.sums_in_out && plan.block_depth < plan.depth) {
    plan.sums_pitch = Pitch(plan.block_columns * Bytes(plan.acc));
    plan.thread_scratch_bytes += plan.block_rows * plan.sums_pitch;
  }
}

}  // namespace

int UsefulThreads(double cycles, int threads) {
  return static_cast<int>(std::clamp<double>(cycles / kLeastThreadCycles, 1, threads));
}

void Distribute(Plan& plan, const Problem& problem, int threads) {
  threads = UsefulThreads(plan.cycles, threads);
  plan.workload = WorkloadAlong(plan, false);
  if (threads > 1 && !problem.routed) {
    if (threads > kFewThreads) {
      ChooseSharingAndLines(plan, problem, threads);
    } else if (const Workload along_rows = WorkloadAlong(plan, true);
               !NeedsLinesAlongColumns(plan) &&
               WasteOfFew(along_rows, threads) < WasteOfFew(plan.workload, threads)) {
      plan.chunks_along_rows = true;
      plan.workload = along_rows;
    }
    threads = static_cast<int>(std::min<int64_t>(threads, plan.workload.units));
  }
  plan.threads = threads;
  plan.line_blocks = plan.chunks_along_rows ? CeilDiv(plan.columns, plan.block_columns)
                                            : CeilDiv(plan.rows, plan.block_rows);
  LayOutScratch(plan);
}

Portion PortionOf(const Plan& plan, Range units, int64_t line) {
  const int64_t line_units = plan.workload.line_units;
  const int64_t first = std::max<int64_t>(units.begin - line * line_units, 0);
  const int64_t end = std::min(units.end - line * line_units, line_units);
  int64_t block = line % plan.line_blocks;
  int64_t split = line / plan.line_blocks % plan.depth_splits;
  // The last block and split may be short. Many threads need the last chunks to weigh what the
  // schedule thinks, so they begin with those.
  if (plan.threads > kFewThreads) {
    block = plan.line_blocks - 1 - block;
    split = plan.depth_splits - 1 - split;
  }
  const auto scaled = [](Range range, int64_t size, int64_t limit) {
    return Range{range.begin * size, std::min(range.end * size, limit)};
  };
  const Range tiles = {first, end};
  const Range one_block = {block, block + 1};
  return {.batch = line / plan.line_blocks / plan.depth_splits,
          .split = split,
          .rows = plan.chunks_along_rows ? scaled(tiles, plan.tile_rows, plan.rows)
                                         : scaled(one_block, plan.block_rows, plan.rows),
          .columns = plan.chunks_along_rows ? scaled(one_block, plan.block_columns, plan.columns)
                                            : scaled(tiles, plan.tile_columns, plan.columns),
          .depth = scaled({split, split + 1}, plan.split_depth, plan.depth)};
}

int64_t MostThreadScratch(const Target& target) {
  // A block is half of L2, or one tile wide where that is more.
  return std::max(target.caches.l2, 16 * target.caches.l1) + kMostLhsBytes + kMostSumsBytes +
         64 * kKiB;
}

int64_t MostQuantizedBytes(const Problem& problem) {
  return problem.m * problem.batches * Pitch(CeilDiv(problem.k, 32) * kMostActivationBytesPer32);
}

int64_t MostSharedScratch(const Problem& problem, int threads) {
  if (problem.weights == nullptr) {
    return kMostSplitBytes + (threads > kFewThreads ? MostSharedOperands(problem) : 0);
  }
  if (problem.weights->format != nullptr) return MostQuantizedBytes(problem);
  if (!problem.routed) return 0;
  const Intrinsic& intrinsic = *problem.weights->intrinsic;
  // Activations of another type may take another row with the same k.
  const int bytes = Bytes(intrinsic.k == 1 ? intrinsic.acc : intrinsic.lhs);
  return problem.m * Pitch(RoundUp(problem.k, intrinsic.k) * bytes);
}

}  // namespace innertile
