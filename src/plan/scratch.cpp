#include "plan/scratch.h"

#include <algorithm>

#include "plan/limits.h"

namespace innertile {
namespace {

int64_t RhsBlockBytes(const Tiling& tiling, const Blocking& blocking) {
  const Operand staged = EdgeOperand(tiling);
  if (!staged.IsStaged()) return 0;
  const int64_t panels = tiling.rhs.IsStaged() ? staged.layout.Panels(blocking.columns) : 1;
  return panels * staged.layout.PanelPitch(blocking.depth);
}

int64_t LhsGroupBytes(const Tiling& tiling, const Blocking& blocking) {
  const Layout& layout = tiling.lhs.layout;
  if (!tiling.lhs.IsStaged()) return 0;
  return layout.Panels(blocking.lhs_group_rows) * layout.PanelPitch(blocking.depth);
}

}  // namespace

ScratchLayout LayOutScratch(const Tiling& tiling, const Blocking& blocking,
                            const Distribution& distribution) {
  const SharedOperand& lhs = distribution.shared_lhs;
  const SharedOperand& rhs = distribution.shared_rhs;
  ScratchLayout scratch = {};
  scratch.lhs_offset = rhs.Exists() ? 0 : RhsBlockBytes(tiling, blocking);
  scratch.sums_offset = scratch.lhs_offset + (lhs.Exists() ? 0 : LhsGroupBytes(tiling, blocking));
  scratch.thread_bytes = scratch.sums_offset;
  scratch.shared_rhs_offset = tiling.batches * lhs.batch_bytes;
  scratch.split_sums_offset = scratch.shared_rhs_offset + tiling.batches * rhs.batch_bytes;
  scratch.shared_bytes = scratch.split_sums_offset;
  if (blocking.depth_splits > 1) {
    scratch.sums_pitch = RoundUp(tiling.columns * Bytes(tiling.acc), kCacheLine);
    scratch.shared_bytes += blocking.depth_splits * tiling.rows * scratch.sums_pitch;
  } else if (!blocking.sums_in_out && blocking.depth < tiling.depth) {
    scratch.sums_pitch = Pitch(blocking.columns * Bytes(tiling.acc));
    scratch.thread_bytes += blocking.rows * scratch.sums_pitch;
  }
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
  return kMostSplitBytes + MostSharedOperands(problem.m * problem.batches, problem.n, problem.k,
                                              Accumulator(problem.a.type), threads);
}

}  // namespace innertile
