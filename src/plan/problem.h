// A problem is what the caller asks for: all that a plan may depend on. Addresses and values are
// not part of it.
#ifndef INNERTILE_PLAN_PROBLEM_H_
#define INNERTILE_PLAN_PROBLEM_H_

#include <cstdint>

#include "plan/output.h"
#include "plan/weights_layout.h"

namespace innertile {

// Which operands of a complex product are conjugated.
struct Conjugates {
  bool lhs = false;
  bool rhs = false;
};

struct Problem {
  int64_t m;
  int64_t n;
  int64_t k;  // 0 also where alpha is 0
  int64_t batches = 1;
  View a;
  View b;
  View c;
  const WeightsLayout* weights = nullptr;  // stands in for b
  bool routed = false;    // the rows are those of one expert, gathered from all over A
  Conjugates conjugates;  // of A and B
  Triangle triangle = Triangle::kWhole;
  Steps steps;
};

}  // namespace innertile

#endif  // INNERTILE_PLAN_PROBLEM_H_
