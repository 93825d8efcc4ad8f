#include "plan/scratch.h"

#include <algorithm>

#include "plan/limits.h"

namespace innertile {
namespace {

int64_t RhsBlockBytes(const Tiling& tiling, const Blocking& blocking) {
  const Operand staged = EdgeOperand(tiling);
  if (!staged.IsStaged()) return 0;
  const int64_t panels = tiling.rhs.IsStaged() ? staged.layout.PanelCount(blocking.columns) : 1;
  return panels * staged.layout.PanelPitch(blocking.depth);
}

int64_t LhsGroupBytes(const Tiling& tiling, const Blocking& blocking) {
  const Layout& layout = tiling.lhs.layout;
  if (!tiling.lhs.IsStaged()) return 0;
  return layout.PanelCount(blocking.lhs_group_rows) * layout.PanelPitch(blocking.depth);
}

}  // namespace

ScratchLayout LayOutScratch(const Tiling& tiling, const Blocking& blocking,
                            const Distribution& distribution) {
  const SharedOperand& lhs = distribution.shared_lhs;
  const SharedOperand& rhs = distribution.shared_rhs;
  const Output& out = tiling.out;
  ScratchLayout scratch = {};
  scratch.lhs_offset = rhs.Exists() ? 0 : RhsBlockBytes(tiling, blocking);
  scratch.sums_offset = scratch.lhs_offset + (lhs.Exists() ? 0 : LhsGroupBytes(tiling, blocking));
  scratch.thread_bytes = scratch.sums_offset;
  scratch.shared_rhs_offset = tiling.batches * lhs.batch_bytes;
  scratch.split_sums_offset = scratch.shared_rhs_offset + tiling.batches * rhs.batch_bytes;
  scratch.shared_bytes = scratch.split_sums_offset;
  if (blocking.depth_splits > 1) {
    scratch.split_pitch = RoundUp(out.columns * Bytes(tiling.acc), kCacheLine);
    scratch.shared_bytes += blocking.depth_splits * out.rows * scratch.split_pitch;
  }
  const int64_t row_bytes = blocking.columns * Bytes(tiling.acc);
  if (out.IsFolded()) {
    // A row is folded where it lies, and then read in whole vectors.
    scratch.sums_pitch = Pitch(row_bytes * (out.columns / tiling.columns) + kCacheLine);
  } else if (blocking.depth_splits == 1 && !blocking.sums_in_out && blocking.depth < tiling.depth) {
    scratch.sums_pitch = Pitch(row_bytes);
  }
  scratch.thread_bytes += blocking.rows * scratch.sums_pitch;
  return scratch;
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
  if (problem.weights != nullptr) {
    return problem.weights->format == nullptr ? 0 : MostQuantizedBytes(problem);
  }
  const int parts = Parts(problem.a.type);
  return kMostSplitBytes + MostSharedOperands(parts * problem.m * problem.batches,
                                              parts * problem.n, parts * problem.k,
                                              Accumulator(PartType(problem.a.type)), threads);
}

}  // namespace innertile
