// The problem that --types, --shape and --target describe: contiguous row-major operands.
#ifndef INNERTILE_TOOLS_COMMON_NAMED_PROBLEM_H_
#define INNERTILE_TOOLS_COMMON_NAMED_PROBLEM_H_

#include <memory>
#include <string_view>

#include "common/arguments.h"
#include "model/target.h"
#include "plan/problem.h"
#include "plan/weights_layout.h"

namespace innertile::tools {

// Takes LLVM's CPU names, in any letter case.
const Target& ParseTarget(std::string_view text);

struct NamedProblem {
  Problem problem;
  std::unique_ptr<WeightsLayout> weights;
};

// Weights in a block format are always packed.
NamedProblem MakeProblem(const OperandTypes& types, const Shape& shape, const Target& target,
                         bool packed);

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_COMMON_NAMED_PROBLEM_H_
