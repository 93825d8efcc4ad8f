// What a range of a plan's units computes. Units are numbered [batch][split of K][line][tile].
#ifndef INNERTILE_PLAN_DISTRIBUTE_H_
#define INNERTILE_PLAN_DISTRIBUTE_H_

#include <cstdint>

#include "plan/plan.h"

namespace innertile {

struct Portion {
  int64_t batch;
  int64_t split;
  Range rows;
  Range columns;
  Range depth;
};

// The part of `units` that lies in one line, counted over all batches and splits.
Portion PortionOf(const Plan& plan, Range units, int64_t line);

}  // namespace innertile

#endif  // INNERTILE_PLAN_DISTRIBUTE_H_
