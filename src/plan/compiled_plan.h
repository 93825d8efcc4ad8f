// The plan for one problem that is compiled whole: its block loops, relayouts, tiles and epilogue
// become one function, with whatever sizes are known built in. The library's tilings, blockings and
// cost model choose it. It differs in that any tile that fits the registers can be generated.
#ifndef INNERTILE_PLAN_COMPILED_PLAN_H_
#define INNERTILE_PLAN_COMPILED_PLAN_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "model/epilogue.h"
#include "model/kernel_descriptor.h"
#include "model/kernel_key.h"
#include "model/target.h"
#include "plan/blocking.h"

namespace innertile {

// A, B and C are row-major with no gaps; a transposed operand is stored as its transpose is.
struct CompiledProblem {
  Target target;
  Element a;
  Element b;
  int64_t m = kDynamic;
  int64_t n = kDynamic;
  int64_t k = kDynamic;
  bool transpose_a = false;
  bool transpose_b = false;
  Epilogue epilogue;
  std::string intrinsic;                            // empty for the cost model's choice
  std::optional<std::pair<int64_t, int64_t>> tile;  // M×N
};

struct CompiledPlan {
  CompiledProblem problem;
  // In these a dynamic size has a large stand-in, so only strides of one element mean anything.
  Tiling tiling;
  Blocking blocking;

  MultiplyKey tile;
  PanelLayout panel;
  bool stages_lhs;  // always; if not, only where a tile or a step is cut short at run time

  std::string ukernel;      // its symbol; empty for generated code
  std::string kernel_note;  // why, if ukernels were asked for and none serves

  // These may be kDynamic.
  [[nodiscard]] int64_t Rows() const { return tiling.swapped ? problem.n : problem.m; }
  [[nodiscard]] int64_t Columns() const { return tiling.swapped ? problem.m : problem.n; }
};

// A small problem is static, and over before a second thread could help much.
bool IsSmall(const CompiledProblem& problem);

// `ukernels` lists the available symbols, if ukernels are asked for. Throws std::invalid_argument.
CompiledPlan MakeCompiledPlan(const CompiledProblem& problem,
                              const std::optional<std::set<std::string>>& ukernels);

inline constexpr std::string_view kUkernelPrefix = "innertile_ukernel_";

// With `rhs` other than the intrinsic's own type, the ukernel widens as it loads.
std::string UkernelSymbol(const Intrinsic& intrinsic, bool swapped, Element rhs);

}  // namespace innertile

#endif  // INNERTILE_PLAN_COMPILED_PLAN_H_
