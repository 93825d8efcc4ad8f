// Sorts the rows of a mixture of experts by expert, so that each expert's are one real product.
// The products' tiles, weighted by their rows, then make one row of units for the schedule.
#ifndef INNERTILE_RUNTIME_EXPERT_GROUPS_H_
#define INNERTILE_RUNTIME_EXPERT_GROUPS_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/product.h"

namespace innertile {

struct ExpertGroup {
  int64_t expert;
  Range rows;
  Range units;
};

struct ExpertGroups {
  std::span<const ExpertGroup> groups;
  const int64_t* a_offsets;  // of each sorted row
  const int64_t* c_offsets;
  Workload workload;
};

int64_t ExpertGroupsBytes(int64_t rows, int64_t experts);

// The ids must be valid. The result lives in `memory`.
ExpertGroups GroupByExpert(const Product& product, const int32_t* ids, std::byte* memory);

// The columns of the group's tiles that begin within `units`.
Range ColumnsOf(const ExpertGroup& group, const Plan& plan, Range units);

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_EXPERT_GROUPS_H_
