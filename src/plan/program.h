// A program is the plan for one problem that is compiled whole: its block loops, relayouts, tiles
// and epilogue become one function, with whatever sizes are known built in.
#ifndef INNERTILE_PLAN_PROGRAM_H_
#define INNERTILE_PLAN_PROGRAM_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "model/epilogue.h"
#include "model/kernel_descriptor.h"
#include "model/kernel_key.h"
#include "model/target.h"
#include "plan/problem.h"

namespace innertile {

// A, B and C are row-major with no gaps; a transposed operand is stored as its transpose is.
struct Specification {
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

// In the terms of plan.h: out (rows × columns) = lhs · rhs.
struct Program {
  Specification specification;
  bool swapped;
  View lhs;  // of their strides, only those that are 1 mean anything
  View rhs;
  int64_t rows;  // or kDynamic
  int64_t columns;
  int64_t depth;

  MultiplyKey tile;
  PanelLayout panel;
  bool packs_lhs;
  bool packs_rhs;
  bool prefetches_lhs;
  int64_t block_rows;
  int64_t block_columns;
  int64_t block_depth;

  std::string ukernel;      // its symbol; empty for generated code
  std::string kernel_note;  // why, if ukernels were asked for and none serves

  [[nodiscard]] int64_t TileColumns() const {
    return tile.form == RhsForm::kDots ? tile.vectors : int64_t{tile.vectors} * panel.lanes;
  }
  // Static, and over before a second thread could help much.
  [[nodiscard]] bool IsSmall() const;
};

// `ukernels` are the symbols at hand, if ukernels are asked for. Throws std::invalid_argument.
Program MakeProgram(const Specification& specification,
                    const std::optional<std::set<std::string>>& ukernels);

// One line of name=value pairs.
std::string DescribeInLine(const Program& program);

inline constexpr std::string_view kUkernelPrefix = "innertile_ukernel_";

// With `rhs` other than the intrinsic's own type, the ukernel widens as it loads.
std::string UkernelSymbol(const Intrinsic& intrinsic, bool swapped, Element rhs);

}  // namespace innertile

#endif  // INNERTILE_PLAN_PROGRAM_H_
