// A routine is a plan with its kernels looked up.
#ifndef INNERTILE_RUNTIME_ROUTINE_H_
#define INNERTILE_RUNTIME_ROUTINE_H_

#include <array>
#include <optional>

#include "model/kernel_abi.h"
#include "plan/catalogue.h"
#include "plan/plan.h"
#include "runtime/kernel_table.h"

namespace innertile {

struct Routine {
  // The columns fall into three stretches, each with a kernel for each number of rows:
  // whole tiles, whole panels (if tiles are wider than that), and the edge.
  enum Stretch : uint8_t { kTiles, kPanels, kEdge };

  Plan plan;
  std::array<std::array<MultiplyFunction*, kMostTileRows + 1>, 3> multiply;
  int64_t tiles_end;
  int64_t panels_end;
  bool packs_edge;
  int64_t turn_depth;  // of the kernels' inner loop
  // One block, read in place by one stretch's kernels, needs none of the loops over blocks.
  std::optional<Stretch> only_sweep;

  RelayoutFunction* pack_lhs;
  RelayoutFunction* pack_rhs;
  BlockFunction* expand;
  BlockFunction* quantize;
  FinishFunction* finish;
  FinishFunction* finish_sums;  // stores them as they are
};

Routine MakeRoutine(const Plan& plan, const KernelTable& kernels);

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_ROUTINE_H_
