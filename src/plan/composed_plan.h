// A composed product is complex, or computes one triangle. It has no kernels of its own: its loops
// compose it from the real ones. As in any plan,
//
//   out (rows × columns) = lhs (rows × depth) · rhs (depth × columns)
//
// and all that orders the sums is chosen before the thread count is looked at. Sizes here count
// numbers, so a complex one counts once.
#ifndef INNERTILE_PLAN_COMPOSED_PLAN_H_
#define INNERTILE_PLAN_COMPOSED_PLAN_H_

#include <cstdint>
#include <string>

#include "plan/operand.h"
#include "plan/problem.h"
#include "plan/schedule.h"

namespace innertile {

enum class Method : uint8_t {
  kPanels,  // the rhs is staged, and a complex one doubled; see runtime/operands/complex_relayout.h
  // For a few complex rows the rhs is read in place, since staging it would cost the most.
  kRows,  // it is contiguous along its width
  kDots,  // along its depth
  kTiny,  // plain loops, which are done before a kernel would have its operands
};

enum class LhsAccess : uint8_t { kByRows, kByColumns, kStaged };

struct ComposedPlan {
  Element type;
  bool swapped;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t batches;
  Source lhs;
  Source rhs;
  View out;
  bool conjugates_lhs;
  bool conjugates_rhs;
  Triangle triangle;
  bool has_real_diagonal;

  const Intrinsic* intrinsic;
  Method method;
  LhsAccess lhs_access;
  int64_t tile_rows;
  int64_t tile_columns;  // in Method::kPanels, one panel
  int64_t row_tiles;
  int64_t block_row_tiles;
  int64_t block_columns;
  int64_t block_depth;
  int64_t depth_splits;
  int64_t split_depth;
  bool prefetches_lhs;
  double cycles;  // on one thread

  // A line is a strip of columns. Units are numbered [batch][split of K][line][tile of rows].
  int threads;
  int64_t line_columns;
  int64_t lines;
  Workload multiplying;

  // A thread's scratch holds the rhs's block or a row of sums, and then the lhs's block.
  int64_t panel_pitch;
  int64_t lhs_pitch;
  int64_t lhs_offset;
  int64_t thread_bytes;
  int64_t sums_pitch;  // of a split's sums, which the threads share

  [[nodiscard]] int64_t SharedBytes() const {
    return depth_splits == 1 ? 0 : depth_splits * rows * sums_pitch;
  }
  // The last two tiles share their rows evenly, since a short tile is slow.
  [[nodiscard]] int64_t FirstRowOf(int64_t tile) const {
    if (tile >= row_tiles) return rows;
    if (tile == 0 || tile + 1 < row_tiles) return tile * tile_rows;
    return ((tile - 1) * tile_rows + rows + 1) / 2;
  }
  [[nodiscard]] Range RowsOf(Range tiles) const {
    return {FirstRowOf(tiles.begin), FirstRowOf(tiles.end)};
  }
};

ComposedPlan MakeComposedPlan(const Problem& problem, const Target& target, int threads);

// No plan's thread_bytes are more.
int64_t MostComposedThreadBytes(const Target& target);

// The key of the plan's kernel with so many real rows and vectors.
MultiplyKey ComposedKernelKey(const ComposedPlan& plan, int rows, int vectors);

// Where a unit of one split of one batch begins, counted in [line][tile of rows]. Units are equal
// work, so in a triangle one may span many tiles, or none.
int64_t FirstTileOf(const ComposedPlan& plan, int64_t unit);

std::string DescribeInLine(const ComposedPlan& plan, const Target& target, int threads);

}  // namespace innertile

#endif  // INNERTILE_PLAN_COMPOSED_PLAN_H_
