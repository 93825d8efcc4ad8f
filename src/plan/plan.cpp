// From a problem to its candidates, and from those to the cheapest.
#include "plan/plan.h"

#include <algorithm>
#include <cstdlib>

#include "plan/catalogue.h"
#include "plan/cost.h"
#include "plan/limits.h"

namespace innertile {
namespace {

// A stride along a dimension of one element means nothing, so it may as well be the best one.
View Normalized(View view, int64_t rows, int64_t columns) {
  if (columns <= 1) view.column_stride = 1;
  if (rows <= 1) view.row_stride = 1;
  return view;
}

// Null if there is none of this height, or packed weights rule it out.
const Intrinsic* IntrinsicFor(const Plan& plan, const Target& target, Height height) {
  const bool tall = height == Height::kAny;
  const Intrinsic* row = nullptr;
  if (plan.IsQuantized()) {
    row = tall ? plan.weights->scheme.expanded_intrinsic : plan.weights->intrinsic;
  } else {
    row = ChooseIntrinsic(target.features, plan.lhs.type, plan.rhs.type, height);
    if (const Intrinsic* packed_for = plan.weights == nullptr ? nullptr : plan.weights->intrinsic) {
      // Activations of another type take another row, if it reads the same steps.
      if (row->k != packed_for->k) row = packed_for;
      if ((packed_for->Rows() > 1) != tall) return nullptr;
    }
  }
  return (row->Rows() > 1) == tall ? row : nullptr;
}

LhsAccess LhsAccessFor(const Plan& plan, const Problem& problem) {
  if (plan.IsQuantized() || problem.routed) return LhsAccess::kShared;
  const bool usable = plan.lhs.type == plan.intrinsic->lhs && plan.lhs.column_stride == 1 &&
                      plan.depth % plan.intrinsic->k == 0;
  return usable || plan.depth == 0 ? LhsAccess::kInPlace : LhsAccess::kPacked;
}

bool HasUsableColumns(const Plan& plan) {
  return plan.weights == nullptr && plan.lhs_access == LhsAccess::kPacked &&
         plan.lhs.type == plan.intrinsic->lhs && plan.lhs.row_stride == 1;
}

// The part of a plan that depends on the orientation and the intrinsic alone.
std::optional<Plan> Oriented(const Problem& problem, const Target& target, bool swapped,
                             Height height) {
  const View a = Normalized(problem.a, problem.routed ? 2 : problem.m, problem.k);
  const View b = Normalized(problem.b, problem.k, problem.n);
  const View c = Normalized(problem.c, problem.m, problem.n);
  Plan plan = {.choice = {.swapped = swapped},
               .weights = problem.weights,
               .lhs = swapped ? b.Transposed() : a,
               .rhs = swapped ? a.Transposed() : b,
               .out = swapped ? c.Transposed() : c,
               .rows = swapped ? problem.n : problem.m,
               .columns = swapped ? problem.m : problem.n,
               .depth = problem.k,
               .batches = problem.batches,
               .acc = Accumulator(a.type),
               .depth_splits = 1,
               .split_depth = problem.k};
  plan.intrinsic = IntrinsicFor(plan, target, height);
  if (plan.intrinsic == nullptr) return std::nullopt;
  plan.lhs_access = LhsAccessFor(plan, problem);
  if (plan.IsQuantized()) {
    const BlockScheme& scheme = plan.weights->scheme;
    plan.panel_width = scheme.PanelWidth();
    plan.unit_depth = scheme.block;
    plan.lhs_unit_bytes = scheme.ActivationBytes();
    plan.rhs_unit_bytes = scheme.ExpandedBytes();
  } else {
    PanelLayout panel = RhsLayout(*plan.intrinsic, plan.intrinsic->rhs);
    panel.vectors =
        static_cast<int>(std::min<int64_t>(CeilDiv(plan.columns, panel.lanes), panel.vectors));
    plan.panel_width = panel.Width();
    plan.unit_depth = panel.group;
    plan.lhs_unit_bytes = int64_t{panel.group} * Bytes(plan.intrinsic->lhs);
    plan.rhs_unit_bytes = panel.StepBytes();
  }
  // With packed weights the sums must round alike wherever they wait, since that depends on M.
  const bool rounds_alike =
      plan.weights == nullptr || !IsFloat(plan.acc) || !(problem.has_alpha || problem.has_beta);
  plan.sums_in_out = plan.out.type == plan.acc && plan.out.column_stride == 1 &&
                     !problem.has_scale && !problem.routed && rounds_alike;
  return plan;
}

bool CanAccess(const Plan& plan, RhsAccess access) {
  if (plan.depth == 0 && !plan.IsQuantized()) return access == RhsAccess::kPacked;
  if (plan.IsQuantized()) {
    const BlockScheme& scheme = plan.weights->scheme;
    return access == RhsAccess::kInPlace
               ? plan.intrinsic == scheme.intrinsic && plan.depth > 0
               : access == RhsAccess::kPacked && plan.intrinsic == scheme.expanded_intrinsic;
  }
  if (plan.weights != nullptr) {
    if (plan.weights->IsByColumns()) return access == RhsAccess::kDots;
    const bool converts = plan.rhs.type != plan.intrinsic->rhs;
    return access == RhsAccess::kInPlace || (access == RhsAccess::kPacked && converts);
  }
  if (plan.intrinsic->Rows() > 1) return access == RhsAccess::kPacked;
  if (access == RhsAccess::kDots) return plan.rhs.row_stride == 1;
  return access == RhsAccess::kPacked ||
         (plan.rhs.column_stride == 1 && plan.depth % plan.intrinsic->k == 0);
}

// What one block of the rhs may take.
struct BlockLimits {
  int64_t depth;
  int64_t bytes;
};

bool IsInRows(const Plan& plan) {
  return plan.weights == nullptr && plan.choice.rhs_access != RhsAccess::kDots &&
         plan.rhs.column_stride == 1;
}

// The hardware follows a few long streams faster than prefetch instructions do.
bool HardwareStreams(const Plan& plan) {
  return plan.choice.streaming && plan.ReadsRhsOnce() &&
         (IsInRows(plan) || plan.tile_columns > plan.panel_width);
}

// Memory is fastest along its rows, so the block is a few long ones, and the sums stay cached.
BlockLimits LimitsOfStreamedRows(const Plan& plan, const Caches& caches, int64_t deep_block) {
  constexpr int64_t kFewRows = 16;
  int64_t steps = plan.choice.rhs_access == RhsAccess::kInPlace ? 32 : 64;
  int64_t bytes = caches.l2 / 4;
  if (plan.ReadsRhsOnce()) {
    steps = std::min<int64_t>(kFewRows / plan.unit_depth, kStepsPerTurn);
    bytes = 32 * kKiB;
  } else if (plan.rows <= kFewRows && plan.choice.rhs_access == RhsAccess::kPacked &&
             plan.rhs.type == plan.acc) {
    // Packing takes as long as multiplying here, and is faster into L1.
    steps = kFewRows;
    bytes = 16 * kKiB;
  }
  // Short rows share their pages, so more of them make no more streams.
  const int64_t short_rows = bytes / (plan.columns * Bytes(plan.rhs.type));
  const int64_t depth = std::min(std::max(steps * plan.unit_depth, short_rows), deep_block);
  const int64_t multiple = std::min<int64_t>(steps, kStepsPerTurn) * plan.unit_depth;
  return {EvenPart(plan.depth, depth, multiple), bytes};
}

BlockLimits LimitsOfBlock(const Plan& plan, const Caches& caches, int64_t deep_block) {
  BlockLimits limits = {deep_block, caches.l2 / 2};
  if (plan.choice.streaming && IsInRows(plan)) {
    limits = LimitsOfStreamedRows(plan, caches, deep_block);
  } else if (plan.choice.streaming) {
    limits.bytes = std::clamp(plan.rows * 4 * kKiB, 64 * kKiB, std::max(64 * kKiB, caches.l2 / 4));
  }
  // Nothing of such a block is kept.
  const bool dots_once = plan.choice.rhs_access == RhsAccess::kDots && !plan.choice.streaming &&
                         plan.rows <= plan.tile_rows;
  if (HardwareStreams(plan) || plan.ReadsPlanesOnce() || dots_once) limits.bytes = 16 * kMiB;
  return limits;
}

int64_t BlockColumnBytes(const Plan& plan) {
  if (plan.choice.rhs_access == RhsAccess::kPacked) {
    return CeilDiv(plan.Units(plan.block_depth) * plan.rhs_unit_bytes, plan.panel_width);
  }
  if (plan.weights == nullptr) return plan.block_depth * Bytes(plan.rhs.type);
  return CeilDiv(plan.weights->PanelBytes(plan.block_depth), plan.weights->panel_width);
}

void ChooseBlocks(Plan& plan, const Caches& caches, int64_t deep_block) {
  const BlockLimits limits = LimitsOfBlock(plan, caches, deep_block);
  plan.block_depth = limits.depth;
  const int64_t most_sums =
      plan.choice.streaming ? caches.l2 / 4 / plan.rows : kMostSumsBytes / kMostTileRows;
  plan.block_columns = EvenPart(
      plan.columns, std::min(limits.bytes / BlockColumnBytes(plan), most_sums / Bytes(plan.acc)),
      plan.tile_columns);
  plan.block_rows = plan.rows;
  if (!plan.sums_in_out && plan.block_depth < plan.depth) {
    const int64_t row_bytes =
        RoundUp(plan.block_columns * Bytes(plan.acc), kCacheLine) + kCacheLine;
    plan.block_rows = EvenPart(plan.rows, kMostSumsBytes / row_bytes, plan.tile_rows);
  }
  plan.prefetches_rhs = plan.choice.streaming && !HardwareStreams(plan);
  plan.prefetches_lhs = !plan.choice.streaming && plan.rows > plan.tile_rows &&
                        plan.rows * plan.Units(plan.depth) * plan.lhs_unit_bytes > caches.l2 / 4;
  // A transposed lhs is read a few cache lines wide, and short rows share the cost of a call.
  const int64_t group_bytes = plan.lhs.column_stride == 1 ? 4 * kKiB : kMostLhsBytes / 2;
  const int64_t tile_bytes = plan.tile_rows * plan.LhsPitch(plan.block_depth);
  plan.lhs_pack_rows = plan.tile_rows * std::clamp<int64_t>(group_bytes / tile_bytes, 1, 16);
}

int64_t DeepBlock(const Plan& plan, const Target& target) {
  if (plan.weights != nullptr) return plan.weights->block_depth;
  if (plan.choice.rhs_access != RhsAccess::kDots) {
    return BlockDepth(target, *plan.intrinsic, plan.depth);
  }
  const int64_t step = plan.unit_depth * plan.intrinsic->lanes;
  return EvenPart(plan.depth, kDeepestDotBytes / Bytes(plan.intrinsic->lhs), step);
}

// A model has too many weights for any but the smallest to be cached.
bool IsFromMemory(const Plan& plan, const Caches& caches) {
  const int64_t values = plan.columns * plan.depth;
  return plan.weights == nullptr ? values * Bytes(plan.rhs.type) > caches.l2 : values >= 32 * kKiB;
}

// Rows that are far apart evict each other, so only a compact rhs can stay in place for long.
bool StaysCached(const Plan& plan, const Caches& caches) {
  if (plan.choice.rhs_access != RhsAccess::kInPlace || plan.weights != nullptr) return true;
  const int64_t row_bytes = std::abs(plan.rhs.row_stride) * Bytes(plan.rhs.type);
  const int64_t few_tiles = plan.rhs.type == plan.acc ? 4 : 1;
  const bool is_brief = plan.rows <= few_tiles * plan.tile_rows && !IsFromMemory(plan, caches);
  return plan.choice.streaming || is_brief || row_bytes <= caches.l2 / 4 / plan.block_depth;
}

// By columns, each step reads a line of its own, which the next tiles of rows need again.
bool LhsStaysCached(const Plan& plan, const Caches& caches) {
  return !plan.choice.lhs_by_columns || LhsColumnsFootprint(plan) <= caches.l2 / 4;
}

std::optional<Plan> Complete(Plan plan, const Problem& problem, const Target& target) {
  const int vectors = plan.choice.vectors;
  const int lanes = plan.IsQuantized() ? plan.weights->scheme.Lanes() : plan.intrinsic->lanes;
  if (plan.choice.rhs_access == RhsAccess::kDots) {
    plan.tile_columns = plan.panel_width = kDotColumns;
  } else {
    plan.tile_columns = int64_t{vectors} * lanes;
    const bool is_wide = !plan.IsQuantized() && plan.tile_columns % plan.panel_width == 0 &&
                         plan.tile_columns <= plan.columns;
    if (plan.tile_columns != plan.panel_width && !is_wide) return std::nullopt;
  }
  const KernelKey key = TileKey(plan, 1, vectors);
  plan.tile_rows = plan.IsQuantized() ? MostRows(std::get<BlockMultiplyKey>(key))
                                      : MostRows(std::get<MultiplyKey>(key));
  // A wide tile is for few rows.
  const bool too_short = plan.tile_columns > plan.panel_width && plan.tile_rows < plan.rows;
  if (plan.tile_rows == 0 || too_short) return std::nullopt;
  plan.tile_rows = static_cast<int>(std::min<int64_t>(plan.tile_rows, plan.rows));
  ChooseBlocks(plan, target.caches, DeepBlock(plan, target));
  if (!StaysCached(plan, target.caches) || !LhsStaysCached(plan, target.caches))
    return std::nullopt;
  plan.cycles = Estimate(plan, problem, target).Total() * static_cast<double>(plan.batches);
  return plan;
}

// Threads can share a small output only by splitting K, and they stream long rows faster that way.
void SplitDepth(Plan& plan) {
  if (plan.weights != nullptr || plan.batches > 1 || plan.depth < 2 * plan.block_depth) return;
  const int64_t tiles =
      CeilDiv(plan.rows, plan.tile_rows) * CeilDiv(plan.columns, plan.tile_columns);
  const bool streams_rows = plan.choice.streaming && IsInRows(plan);
  // A chunk reads its operands through all its depth, which leaves many threads too few chunks.
  const bool is_long = plan.depth >= 4096;
  if (tiles >= 2 * kMostDepthSplits && !streams_rows && !is_long) return;
  const int64_t bytes = plan.rows * RoundUp(plan.columns * Bytes(plan.acc), kCacheLine);
  const double split_cycles = 300 + 0.25 * static_cast<double>(bytes);
  const int64_t splits = std::min({kMostDepthSplits, kMostSplitBytes / bytes,
                                   static_cast<int64_t>(0.02 * plan.cycles / split_cycles)});
  if (splits < (streams_rows && !is_long ? 8 : 2)) return;
  plan.split_depth = RoundUp(CeilDiv(plan.depth, splits), plan.block_depth);
  plan.depth_splits = CeilDiv(plan.depth, plan.split_depth);
}

void ForEachChoice(Plan plan, const Problem& problem, const Target& target,
                   const std::function<void(const Plan&)>& visit) {
  for (const RhsAccess access : {RhsAccess::kInPlace, RhsAccess::kDots, RhsAccess::kPacked}) {
    if (!CanAccess(plan, access)) continue;
    for (const int vectors : kTileVectors) {
      for (const bool streaming : {false, true}) {
        if (streaming && !IsFromMemory(plan, target.caches)) break;
        plan.choice = {plan.choice.swapped, access, vectors, streaming, plan.choice.lhs_by_columns};
        if (std::optional<Plan> candidate = Complete(plan, problem, target)) {
          SplitDepth(*candidate);
          visit(*candidate);
        }
      }
    }
  }
}

}  // namespace

void ForEachCandidate(const Problem& problem, const Target& target,
                      const std::function<void(const Plan&)>& visit) {
  for (const bool swapped : {false, true}) {
    if (swapped && problem.weights != nullptr) break;
    for (const Height height : {Height::kFlat, Height::kAny}) {
      std::optional<Plan> plan = Oriented(problem, target, swapped, height);
      if (!plan) continue;
      ForEachChoice(*plan, problem, target, visit);
      if (!HasUsableColumns(*plan)) continue;
      plan->choice.lhs_by_columns = true;
      plan->lhs_access = LhsAccess::kInPlace;
      ForEachChoice(*plan, problem, target, visit);
    }
  }
}

Plan MakePlan(const Problem& problem, const Target& target, int threads) {
  Plan best = {};
  ForEachCandidate(problem, target, [&](const Plan& candidate) {
    if (best.intrinsic == nullptr || candidate.cycles < best.cycles) best = candidate;
  });
  Distribute(best, problem, threads);
  return best;
}

}  // namespace innertile
