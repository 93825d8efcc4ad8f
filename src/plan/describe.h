// Puts plans into words, for INNERTILE_VERBOSE and `innertile explain`.
#ifndef INNERTILE_PLAN_DESCRIBE_H_
#define INNERTILE_PLAN_DESCRIBE_H_

#include <string>

#include "plan/compiled_plan.h"
#include "plan/plan.h"

namespace innertile {

// A description speaks of A, B and C, whether or not the plan swaps them.
struct Description {
  std::string shape;
  std::string types;
  std::string intrinsic;
  std::string tile;
  std::string blocks;
  std::string a;
  std::string b;
};

Description Describe(const Plan& plan);

// These give one line of name=value pairs.
std::string DescribeInLine(const Plan& plan, const Target& target);
std::string DescribeInLine(const CompiledPlan& plan);

}  // namespace innertile

#endif  // INNERTILE_PLAN_DESCRIBE_H_
