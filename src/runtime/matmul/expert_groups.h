// Sorts the rows of a mixture of experts by expert, so that each expert's are one real product.
// The products' tiles, weighted by their rows, then make one row of units for the schedule.
#ifndef INNERTILE_RUNTIME_MATMUL_EXPERT_GROUPS_H_
#define INNERTILE_RUNTIME_MATMUL_EXPERT_GROUPS_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/matmul/prepared_problem.h"

namespace innertile {

struct ExpertGroup {
  int64_t expert;
  Range rows;    // in the sorted order
  Range panels;  // of the staged rows, counted over all groups
  Range units;
};

struct ExpertGroups {
  std::span<const ExpertGroup> groups;
  const int64_t* slots;  // of each sorted row: token * used + slot
  Workload workload;
};

// An expert's rows are cut into groups of at most this many, so that a group's staged rows stay
// within one thread's bound.
int64_t MostGroupRows(const PreparedProblem& prepared);

int64_t ExpertGroupsBytes(const PreparedProblem& prepared);

// The ids must be valid. The result lives in `memory`.
ExpertGroups GroupByExpert(const PreparedProblem& prepared, const int32_t* ids, std::byte* memory);

// The columns of the group's tiles that begin within `units`.
Range ColumnsOf(const ExpertGroup& group, const Tiling& tiling, Range units);

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_MATMUL_EXPERT_GROUPS_H_
