// A linked plan is a plan with its kernels looked up.
#ifndef INNERTILE_RUNTIME_LINKED_PLAN_H_
#define INNERTILE_RUNTIME_LINKED_PLAN_H_

#include <array>
#include <optional>

#include "model/kernel_abi.h"
#include "plan/catalogue.h"
#include "plan/plan.h"
#include "runtime/kernel_table.h"
#include "runtime/operands/feed.h"

namespace innertile {

struct LinkedPlan : Plan {
  // The columns fall into three stretches, each with a kernel for each number of rows:
  // whole tiles, whole panels (if tiles are wider than that), and the edge.
  enum Stretch : uint8_t { kTiles, kPanels, kEdge };

  // Sets the rows in `args`, and calls the shortest kernel that has room for them.
  void Multiply(Stretch stretch, int64_t rows, MultiplyArgs& args) const {
    args.rows = rows;
    multiply[stretch][(rows - 1) >> log2_row_step](&args);
  }

  // Follows the kernels of some rows, while their results are still in the cache.
  void Activate(const StoreArgs& store, int64_t rows, int64_t columns) const {
    if (store.activation != 0 && (store.flags & kNeedsFinish) == 0) activate(&store, rows, columns);
  }

  std::array<std::array<MultiplyFunction*, kMostTileRows>, 3> multiply;
  int log2_row_step;  // from one of those kernels to the next
  int64_t tiles_end;
  int64_t panels_end;
  // One block that one stretch's kernels cover needs none of the loops over blocks.
  struct Sweep {
    Stretch stretch;
    Panels lhs;  // for their strides, where they are read in place
    Panels rhs;
  };
  std::optional<Sweep> only_sweep;

  Feed lhs;
  Feed rhs;
  std::optional<Feed> staged_edge;
  FinishFunction* finish;
  FinishFunction* finish_sums;  // stores them as they are
  ActivateFunction* activate;
};

void Link(const Plan& plan, const KernelTable& kernels, LinkedPlan& linked);

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_LINKED_PLAN_H_
