// A plan says how one problem is computed. It speaks of the product as the kernels see it:
//
//   out (rows × columns) = lhs (rows × depth) · rhs (depth × columns)
//
// The lhs is broadcast and the rhs fills vectors. They are A and B, or when swapped, Bᵀ and Aᵀ.
// All that decides the order of summation is chosen before the thread count is looked at.
#ifndef INNERTILE_PLAN_PLAN_H_
#define INNERTILE_PLAN_PLAN_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "model/kernel_key.h"
#include "plan/problem.h"
#include "plan/schedule.h"

namespace innertile {

enum class RhsAccess : uint8_t {
  kInPlace,  // kernels read the caller's rows, or the packed weights
  kDots,     // kernels read the caller's columns
  kPacked,   // each thread packs a cache block at a time; packed weights are widened or expanded
};

enum class LhsAccess : uint8_t {
  kInPlace,
  kPacked,  // each thread packs a few rows at a time
  kShared,  // the threads pack or quantize all rows first, together
};

// An odd number of cache lines, so that neighbouring rows fall in different sets.
inline int64_t Pitch(int64_t bytes) { return (CeilDiv(bytes, kCacheLine) | 1) * kCacheLine; }

// The free choices. The rest of a plan follows from them.
struct Choice {
  bool swapped;
  RhsAccess rhs_access;
  int vectors;          // across the tile
  bool streaming;       // the rhs comes from memory, in blocks shaped for that
  bool lhs_by_columns;  // a transposed lhs is read in place
};

struct Plan {
  Choice choice;
  const Intrinsic* intrinsic;
  const WeightsLayout* weights;
  View lhs;
  View rhs;
  View out;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t batches;
  Element acc;
  LhsAccess lhs_access;

  int tile_rows;
  int64_t tile_columns;
  int64_t panel_width;
  int64_t unit_depth;      // of a step of the intrinsic, or a block of the format
  int64_t lhs_unit_bytes;  // of one row, as kernels read it
  int64_t rhs_unit_bytes;  // of one panel, once a thread has packed it

  int64_t block_rows;
  int64_t block_columns;
  int64_t block_depth;
  int64_t lhs_pack_rows;
  bool prefetches_lhs;
  bool prefetches_rhs;
  // Whether C itself holds the sums between depth blocks. If not, a block of scratch does.
  bool sums_in_out;
  // Ranges of K that different threads may sum; a last stage adds them up in order.
  int64_t depth_splits;
  int64_t split_depth;

  double cycles;  // estimated, for one thread
  int threads;
  bool shares_rhs;  // the threads pack all of it first, together, instead of a block each
  // Chunks are ranges of tiles along one axis, within a line: one block of the other axis.
  bool chunks_along_rows;
  int64_t line_blocks;
  Workload workload;

  // One thread's scratch: [rhs block][lhs rows][sums].
  int64_t lhs_pitch;
  int64_t sums_pitch;
  int64_t lhs_scratch_offset;
  int64_t sums_scratch_offset;
  int64_t thread_scratch_bytes;
  // All threads' scratch: [lhs rows][rhs panels][sums of each split].
  int64_t shared_rhs_offset;
  int64_t split_sums_offset;
  int64_t shared_scratch_bytes;

  [[nodiscard]] bool IsQuantized() const {
    return weights != nullptr && weights->format != nullptr;
  }
  [[nodiscard]] bool ReadsRhsOnce() const {
    return choice.rhs_access == RhsAccess::kInPlace && rows <= tile_rows;
  }
  // Then no block is kept for reuse, and the kernels prefetch just ahead of themselves.
  [[nodiscard]] bool ReadsPlanesOnce() const { return IsQuantized() && ReadsRhsOnce(); }
  // Without masks, a ragged edge is packed though the rest of the rhs is read in place.
  [[nodiscard]] bool PacksEdge() const {
    return choice.rhs_access == RhsAccess::kInPlace && weights == nullptr &&
           columns % intrinsic->lanes != 0 && !WidestVectorUnit(intrinsic->needs).MasksFreely();
  }
  [[nodiscard]] int64_t Units(int64_t some_depth) const { return CeilDiv(some_depth, unit_depth); }
  [[nodiscard]] bool SharesPlainOperands() const {
    return weights == nullptr && (shares_rhs || lhs_access == LhsAccess::kShared);
  }
  [[nodiscard]] int64_t LhsPitch(int64_t some_depth) const {
    return Pitch(Units(some_depth) * lhs_unit_bytes);
  }
  // A line between packed panels keeps their rows in different cache sets.
  [[nodiscard]] int64_t PanelPitch(int64_t some_depth) const {
    return RoundUp(Units(some_depth) * rhs_unit_bytes + kCacheLine, kCacheLine);
  }
};

// Below this much work for each thread, handing it over takes as long as doing it.
int UsefulThreads(double cycles, int threads);

Plan MakePlan(const Problem& problem, const Target& target, int threads);

// Every plan that MakePlan weighs, for one thread.
void ForEachCandidate(const Problem& problem, const Target& target,
                      const std::function<void(const Plan&)>& visit);

// Completes a candidate with its chunks and scratch.
void Distribute(Plan& plan, const Problem& problem, int threads);

// Upper bounds that hold for every smaller M too.
int64_t MostThreadScratch(const Target& target);
int64_t MostSharedScratch(const Problem& problem, int threads);
int64_t MostQuantizedBytes(const Problem& problem);  // of A, for any format

// The kernel for a tile of the main kind. With `packed`, the kind that reads a packed block.
KernelKey TileKey(const Plan& plan, int rows, int vectors, bool packed = false);
RelayoutKey LhsPackKey(const Plan& plan);
KernelKey RhsPackKey(const Plan& plan);

// The relayout that reads a view whose rows run along the width.
RelayoutKey RelayoutFor(Features features, const View& depth_by_width, const PanelLayout& layout);

}  // namespace innertile

#endif  // INNERTILE_PLAN_PLAN_H_
