// A linked plan is a plan with its code looked up: feeds, kernels and an outlet.
#ifndef INNERTILE_RUNTIME_MATMUL_LINKED_PLAN_H_
#define INNERTILE_RUNTIME_MATMUL_LINKED_PLAN_H_

#include <algorithm>
#include <array>
#include <optional>

#include "plan/catalogue.h"
#include "plan/plan.h"
#include "runtime/matmul/outlet.h"
#include "runtime/operands/feed.h"
#include "runtime/sweep.h"

namespace innertile {

struct LinkedPlan : Plan {
  // This stands for the width of the kernels that read a staged edge.
  static constexpr int kStagedEdge = 0;

  // Gives the shortest kernel that is `vectors` wide and has room for the rows. Beyond
  // kMostTileRows heights, one kernel counts its rows.
  [[nodiscard]] MultiplyFunction* Kernel(int64_t vectors, int64_t rows) const {
    return kernels[vectors][std::min<int64_t>((rows - 1) >> log2_row_step, kMostTileRows - 1)];
  }

  // A product of one block and one stretch needs none of the loops over blocks.
  struct Shortcut {
    // `args` come with their lhs, rhs and store.
    void (*multiply)(const LinkedPlan& plan, MultiplyArgs& args, std::byte* scratch);
    int64_t vectors;
    PanelView lhs;  // these give the strides of operands that are read in place
    PanelView rhs;
  };

  Feed lhs;
  Feed rhs;
  std::optional<Feed> staged_edge;
  int64_t staged_edge_begin;  // with none, it is beyond every column
  Sweeper sweeper;
  Outlet outlet;
  bool buffers_tiles;  // the output is buffered, and no fold comes between it and the kernels
  std::optional<Shortcut> shortcut;
  int log2_row_step;  // from one kernel's rows to the next's
  // Only those that the plan calls are set.
  std::array<std::array<MultiplyFunction*, kMostTileRows>, kTileVectors.back() + 1> kernels;
};

void Link(const Plan& plan, const KernelTable& kernels, const Factors& factors, LinkedPlan& linked);

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_MATMUL_LINKED_PLAN_H_
