#include "plan/cost.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace innertile {
namespace {

constexpr double kLoadCycles = 0.55;
constexpr double kShuffleCycles = 0.5;
constexpr double kCallCycles = 25;
constexpr double kRowCycles = 4;  // of a loop over a short row
constexpr double kFinishCyclesPerVector = 8;
constexpr double kStridedCyclesPerElement = 1.5;
constexpr double kSumLanesCycles = 6;  // for a row of dot products
// One core's share of what lies beyond its L2.
constexpr double kMemoryCyclesPerByte = 0.12;

double Real(int64_t value) { return static_cast<double>(value); }
double VectorBytes(const Plan& plan) { return plan.intrinsic->lanes * Bytes(plan.intrinsic->acc); }
bool MasksFreely(const Plan& plan) { return WidestVectorUnit(plan.intrinsic->needs).MasksFreely(); }

// Vector instructions that turn one step of one vector of weights into operands.
double DecodeOperations(const BlockFormat& format) {
  if (!format.code_book.empty()) return 30;
  const int bits = format.codes.Bits();
  return (8 % bits == 0 ? 2 : 3.5) + (format.levels.empty() ? 0 : 1);
}

// For one unit of depth of one tile.
double UnitCycles(const Plan& plan, const Target& target, double rows, double vectors) {
  const Intrinsic& intrinsic = *plan.intrinsic;
  const bool converts = plan.choice.rhs_access != RhsAccess::kPacked;
  if (intrinsic.Rows() > 1) rows = std::ceil(rows / intrinsic.Rows());
  const double issue = rows * vectors * intrinsic.issue_cycles / target.vector_rate;
  if (plan.IsQuantized()) {
    const BlockScheme& scheme = plan.weights->scheme;
    const double steps = Real(scheme.block) / kStepValues / intrinsic.Rows();
    const BlockFormat& format = *plan.weights->format;
    const bool is_hidden = target.has_spare_pipes && format.code_book.empty();
    const double decoding = converts ? DecodeOperations(format) * (is_hidden ? 0.03 : 0.3) : 0;
    return steps * (issue * scheme.Parts() + vectors * decoding) +
           rows * intrinsic.Rows() * vectors * scheme.block / scheme.run;
  }
  double shuffles = converts && plan.rhs.type != intrinsic.rhs ? vectors : 0;
  const double steps_per_load =
      intrinsic.repeats == Repeats::kFromLane ? VectorBytes(plan) / Real(plan.lhs_unit_bytes) : 1;
  double loads = rows / steps_per_load + vectors * intrinsic.Rows();
  if (plan.choice.rhs_access == RhsAccess::kInPlace && plan.weights == nullptr) {
    shuffles += vectors * 2 * (intrinsic.k - 1);
    loads += vectors * (intrinsic.k - 1);
  }
  // Unlike a packed block, the caller's operand is neither aligned nor read in one stream.
  const bool beyond_l1 =
      converts && plan.weights == nullptr && plan.rows > plan.tile_rows &&
      plan.block_columns * plan.block_depth * Bytes(plan.rhs.type) > target.caches.l1;
  if (plan.choice.lhs_by_columns && LhsColumnsFootprint(plan) > target.caches.l1 / 2) shuffles += 4;
  // Long dot products read both operands from L2.
  if (plan.choice.rhs_access == RhsAccess::kDots && beyond_l1 &&
      plan.tile_rows * plan.block_depth * Bytes(intrinsic.lhs) > target.caches.l1 / 2) {
    loads *= VectorBytes(plan) / 24;
  }
  const double busiest =
      std::max({issue, Real(intrinsic.latency), loads * kLoadCycles}) * (beyond_l1 ? 1.2 : 1);
  return busiest + shuffles * kShuffleCycles / 2 + loads * 0.03;
}

double RelayoutCyclesPerElement(const Plan& plan, const View& depth_by_width, Element packed) {
  const double vectors = Bytes(packed) / VectorBytes(plan);
  if (depth_by_width.column_stride == 1) return vectors * 1.5;
  // A transposed vector is loaded 16 bytes at a time.
  const double transposing = 0.75 + 1.25 * VectorBytes(plan) / 16;
  return depth_by_width.row_stride == 1 ? vectors * transposing : kStridedCyclesPerElement;
}

double RhsBytes(const Plan& plan, int64_t columns) {
  if (plan.weights == nullptr) return Real(columns) * Real(plan.depth) * Bytes(plan.rhs.type);
  return Real(columns) / Real(plan.weights->panel_width) *
         Real(plan.weights->PanelBytes(plan.depth));
}

// A tall intrinsic's kernel does this each time that it is called.
double PairRowsCycles(const Plan& plan) {
  if (plan.intrinsic->Rows() == 1) return 0;
  return Real(RoundUp(plan.rows, 2) * plan.Units(plan.depth) * plan.lhs_unit_bytes) /
         VectorBytes(plan);
}

double PackLhsCycles(const Plan& plan, int64_t rows) {
  if (plan.lhs_access == LhsAccess::kInPlace) return 0;
  const double per_element =
      plan.IsQuantized() ? 0.6 : RelayoutCyclesPerElement(plan, plan.lhs, plan.intrinsic->lhs);
  const int64_t calls = CeilDiv(rows, plan.lhs_pack_rows) * CeilDiv(plan.depth, plan.block_depth);
  const double row_cycles = plan.lhs.column_stride == 1 ? kRowCycles : 0;
  // A transpose takes whole squares.
  if (!plan.IsQuantized() && plan.lhs.column_stride != 1 && plan.lhs.row_stride == 1) {
    rows = RoundUp(rows, plan.intrinsic->lanes);
  }
  return Real(rows) * (Real(plan.depth) * per_element + row_cycles) + Real(calls) * 2 * kCallCycles;
}

double PackRhsCycles(const Plan& plan, int64_t columns) {
  if (plan.PacksEdge()) {
    columns = plan.columns % plan.panel_width;
  } else if (plan.choice.rhs_access != RhsAccess::kPacked) {
    return 0;
  }
  const double vectors = Real(CeilDiv(columns, plan.panel_width)) * Real(plan.Units(plan.depth)) *
                         Real(plan.rhs_unit_bytes) / VectorBytes(plan);
  if (plan.IsQuantized()) return vectors * (1.2 + DecodeOperations(*plan.weights->format) * 0.3);
  const View source = plan.weights == nullptr ? plan.rhs : View{plan.rhs.type, 0, 1};
  return Real(RoundUp(columns, plan.intrinsic->lanes)) * Real(plan.depth) *
             RelayoutCyclesPerElement(plan, source, plan.intrinsic->rhs) +
         2 * kCallCycles;
}

double PackedRhsBytes(const Plan& plan, int64_t columns) {
  return Real(columns) / Real(plan.panel_width) * Real(plan.Units(plan.depth)) *
         Real(plan.rhs_unit_bytes);
}

double MultiplyCycles(const Plan& plan, const Target& target, int64_t rows) {
  const int64_t row_tiles = CeilDiv(rows, plan.tile_rows);
  const double height = Real(rows) / Real(row_tiles);
  const auto sweep = [&](int64_t tiles, int64_t vectors) {
    return tiles * vectors == 0 ? 0 : Real(tiles) * UnitCycles(plan, target, height, Real(vectors));
  };
  if (plan.choice.rhs_access == RhsAccess::kDots) {
    const int64_t step = plan.unit_depth * plan.intrinsic->lanes;
    const bool copies_tail = plan.depth % step != 0 && !MasksFreely(plan);
    const int64_t steps = CeilDiv(plan.depth, step) + (copies_tail ? 4 : 0);
    const int64_t tiles = CeilDiv(plan.columns, kDotColumns);
    return Real(row_tiles) * Real(steps) * sweep(tiles, kDotColumns) +
           Real(rows) * Real(tiles) * kSumLanesCycles;
  }
  const int64_t lanes = plan.tile_columns / plan.choice.vectors;
  const int64_t rest = plan.columns % plan.tile_columns;
  return Real(row_tiles) * Real(plan.Units(plan.depth)) *
         (sweep(plan.columns / plan.tile_columns, plan.choice.vectors) +
          sweep(rest / plan.panel_width, plan.panel_width / lanes) +
          sweep(1, CeilDiv(rest % plan.panel_width, lanes)));
}

// A packed block that L1 cannot hold is fetched from L2 to be written, and sent back.
double WriteBackCycles(const Plan& plan, const Target& target) {
  if (plan.weights != nullptr || plan.choice.rhs_access != RhsAccess::kPacked) return 0;
  const int64_t panels = CeilDiv(std::min(plan.columns, plan.block_columns), plan.panel_width);
  if (panels * plan.PanelPitch(std::min(plan.depth, plan.block_depth)) <= target.caches.l1)
    return 0;
  return 1.5 * Real(CeilDiv(plan.columns, plan.panel_width)) * Real(plan.PanelPitch(plan.depth)) /
         kCacheLine;
}

// The cache that values a stride apart take, for each of them.
int64_t CacheBytesEach(int64_t stride, Element type) {
  const int64_t bytes = std::abs(stride) * Bytes(type);
  return std::max(std::min(bytes, kCacheLine), std::gcd(bytes, 4 * kKiB));
}

// A row of a tile touches a line in each column, which the next row may find evicted.
double StridedStoreCycles(const Plan& plan, const Target& target) {
  const int64_t each = CacheBytesEach(plan.out.column_stride, plan.out.type);
  if (std::min(plan.columns, plan.tile_columns) * each > target.caches.l1 / 2) return 12;
  return each < kCacheLine ? 1.2 : 2.5;
}

double StoreCycles(const Plan& plan, const Problem& problem, const Target& target, int64_t rows) {
  const double blocks = Real(std::max<int64_t>(CeilDiv(plan.depth, plan.block_depth), 1));
  const double vectors =
      Real(rows) * Real(CeilDiv(plan.columns * plan.choice.vectors, plan.tile_columns));
  const double row_tiles = Real(CeilDiv(rows, plan.tile_rows));
  const double tiles = row_tiles * Real(CeilDiv(plan.columns, plan.tile_columns));
  const double calls = row_tiles * Real(CeilDiv(plan.columns, plan.block_columns));
  double cycles = blocks * (vectors * 1.5 + tiles * 8 + calls * kCallCycles);
  // Each call sums the rows of its lhs, to take the bias out.
  if (!plan.IsQuantized() && AddsBias(plan.rhs.type, plan.intrinsic->rhs)) {
    cycles += blocks * calls * plan.tile_rows * kRowCycles;
  }
  // Between blocks of depth, the sums come from L2 and go back.
  cycles += (blocks - 1) * vectors * VectorBytes(plan) / 32;
  if (plan.out.column_stride != 1) {
    cycles += Real(rows) * Real(plan.columns) * StridedStoreCycles(plan, target) +
              vectors * kFinishCyclesPerVector;
  } else if (problem.has_bias || problem.has_scale || plan.out.type != plan.acc) {
    cycles += vectors * kFinishCyclesPerVector;
  } else if (plan.columns % (plan.tile_columns / plan.choice.vectors) != 0 && !MasksFreely(plan)) {
    cycles += blocks * Real(rows) * 3 * kFinishCyclesPerVector;
  }
  return cycles;
}

}  // namespace

Cost Estimate(const Plan& plan, const Problem& problem, const Target& target) {
  const int64_t rows = plan.rows;
  const double column_blocks = Real(CeilDiv(plan.columns, plan.block_columns));
  const double row_blocks = Real(CeilDiv(rows, plan.block_rows));
  Cost cost = {
      .multiply = MultiplyCycles(plan, target, rows) + PairRowsCycles(plan) * column_blocks,
      .store = StoreCycles(plan, problem, target, rows),
      .pack_lhs =
          PackLhsCycles(plan, rows) * (plan.lhs_access == LhsAccess::kPacked ? column_blocks : 1),
      .pack_rhs = (PackRhsCycles(plan, plan.columns) + WriteBackCycles(plan, target)) * row_blocks};

  const double l2 = Real(target.caches.l2);
  const double rhs_bytes = RhsBytes(plan, plan.columns);
  // A model has too many weights for any of them to be cached.
  if (plan.weights != nullptr || rhs_bytes > l2) {
    const double fetch = rhs_bytes * kMemoryCyclesPerByte * row_blocks;
    const bool transposes = plan.weights == nullptr &&
                            plan.choice.rhs_access == RhsAccess::kPacked &&
                            plan.rhs.column_stride != 1;
    const double hidden =
        plan.choice.streaming ? (transposes ? 0.5 : 0.9) * std::min(fetch, cost.multiply) : 0;
    cost.memory += fetch - hidden;
    // Rows that are read side by side arrive fastest two lines at a time.
    const bool in_rows = plan.weights == nullptr && plan.choice.rhs_access == RhsAccess::kInPlace;
    if (in_rows && plan.tile_columns * Bytes(plan.rhs.type) > 2 * kCacheLine)
      cost.memory += fetch / 8;
    // Far apart, they also evict each other before the next tile of rows reads them again.
    if (in_rows && rows > plan.tile_rows) cost.memory += fetch / 2;
    // A deep block comes in short runs, each of them a new miss. For many rows that is the smaller
    // evil, above all where L3 answers it.
    if (plan.weights == nullptr && !plan.choice.streaming &&
        plan.choice.rhs_access != RhsAccess::kDots)
      cost.memory += fetch * (rows <= 32 ? 1 : (rhs_bytes > 4 * l2 ? 0.5 : -0.25));
  }
  // Prefetching hides most of the lhs, but only blocks that are not streamed can spare it.
  const double lhs_bytes = Real(rows) * Real(plan.Units(plan.depth)) * Real(plan.lhs_unit_bytes);
  if (lhs_bytes > l2 / 2) {
    const double fetch = lhs_bytes * kMemoryCyclesPerByte * column_blocks;
    cost.memory += fetch - (plan.choice.streaming ? 0.7 : 0.9) * std::min(fetch, cost.multiply);
    if (plan.lhs.column_stride != 1) cost.memory += 2 * fetch;  // in short runs
  }
  return cost;
}

int64_t LhsColumnsFootprint(const Plan& plan) {
  return std::min(plan.depth, plan.block_depth) *
         CacheBytesEach(plan.lhs.column_stride, plan.lhs.type);
}

double LhsPassCycles(const Plan& plan, int64_t rows) {
  const double bytes = Real(rows) * Real(plan.Units(plan.depth)) * Real(plan.lhs_unit_bytes);
  return (plan.lhs_access == LhsAccess::kPacked ? PackLhsCycles(plan, rows) : 0) +
         bytes * kMemoryCyclesPerByte / 8;
}

double RhsPassCycles(const Plan& plan, int64_t columns) {
  if (plan.shares_rhs) return PackedRhsBytes(plan, columns) * kMemoryCyclesPerByte / 2;
  return PackRhsCycles(plan, columns) + RhsBytes(plan, columns) * kMemoryCyclesPerByte / 2;
}

double PrivatePackingCycles(const Plan& plan) {
  const int64_t lhs_passes =
      plan.lhs_access == LhsAccess::kPacked ? CeilDiv(plan.columns, plan.block_columns) : 0;
  const int64_t rhs_passes = plan.shares_rhs ? 0 : CeilDiv(plan.rows, plan.block_rows);
  return Real(lhs_passes) * PackLhsCycles(plan, plan.rows) +
         Real(rhs_passes) * PackRhsCycles(plan, plan.columns);
}

double SharedPackingCycles(const Plan& plan) {
  double cycles = 0;
  double bytes = 0;
  if (plan.lhs_access == LhsAccess::kShared) {
    cycles += PackLhsCycles(plan, plan.rows);
    bytes += Real(plan.rows) * Real(plan.depth * Bytes(plan.lhs.type) + plan.LhsPitch(plan.depth));
  }
  if (plan.shares_rhs) {
    cycles += PackRhsCycles(plan, plan.columns);
    bytes += RhsBytes(plan, plan.columns) + PackedRhsBytes(plan, plan.columns);
  }
  return cycles + bytes * kMemoryCyclesPerByte / 2;
}

}  // namespace innertile
