#include "plan/describe.h"

#include <algorithm>
#include <utility>

namespace innertile {
namespace {

std::string Size(int64_t size) { return size == kDynamic ? "?" : std::to_string(size); }

std::string MByN(bool swapped, int64_t rows, int64_t columns) {
  if (swapped) std::swap(rows, columns);
  return Size(rows) + "x" + Size(columns);
}

std::string TypeName(const Source& source) {
  return std::string(source.type == Element::kNone ? source.weights->format->name
                                                   : Name(source.type));
}

std::string LhsWord(const Plan& plan) {
  const Operand& lhs = plan.tiling.lhs;
  if (lhs.staging == Staging::kQuantize) return "quantized";
  if (!lhs.IsStaged())
    return lhs.layout.form == Form::kAlongWidth ? "in-place,transposed" : "in-place";
  return plan.distribution.shared_lhs.Exists() && !lhs.StagesWholeRows() ? "packed,shared"
                                                                         : "packed";
}

std::string RhsWord(const Plan& plan) {
  const Operand& rhs = plan.tiling.rhs;
  const bool is_dots = plan.tiling.IsDots();
  std::string word;
  if (rhs.source.IsPacked()) {
    word = std::string("prepacked") + (rhs.IsStaged() ? ",expanded" : "") +
           (is_dots ? ",dot-products" : "");
  } else if (rhs.IsStaged()) {
    word = rhs.staging == Staging::kExpand ? "in-place,expanded" : "packed";
  } else {
    word = is_dots ? "dot-products" : "in-place";
  }
  if (plan.distribution.shared_rhs.Exists()) word += ",shared";
  return plan.blocking.streams ? word + ",streamed" : word;
}

std::string OutputWords(const Output& out) {
  std::string words;
  if (!out.coverage.IsWhole()) {
    const bool is_lower = (out.coverage.triangle == Triangle::kLower) != out.is_transposed;
    words = is_lower ? " triangle=lower" : " triangle=upper";
  }
  for (size_t step = 0; step < kMatrixSteps.size(); ++step) {
    if (out.steps.matrices[step].type == Element::kNone) continue;
    words += " " + std::string(kMatrixSteps[step].name) + "=yes";
  }
  return words;
}

std::string InLine(const Description& words, const std::string& batches, const Target& target) {
  return "shape=" + words.shape + batches + " types=" + words.types +
         " target=" + std::string(target.name) + " intrinsic=" + words.intrinsic +
         " tile=" + words.tile + " blocks=" + words.blocks + " a=" + words.a + " b=" + words.b;
}

}  // namespace

Description Describe(const Plan& plan) {
  const Tiling& tiling = plan.tiling;
  const Blocking& blocking = plan.blocking;
  const bool swapped = tiling.swapped;
  const Output& out = tiling.out;
  const std::string out_type(Name(out.view.type));
  const bool is_complex = IsComplex(out.view.type);
  const std::string lhs_type = is_complex ? out_type : TypeName(tiling.lhs.source);
  const std::string rhs_type = is_complex ? out_type : TypeName(tiling.rhs.source);
  // Sizes are shown as the caller counts them, where a complex number is one.
  const auto m_by_n = [&](int64_t rows, int64_t columns) {
    return MByN(swapped, out.IsFolded() ? CeilDiv(rows, 2) : rows,
                is_complex && out.fold != Fold::kDots ? columns / 2 : columns);
  };
  const int64_t depth_parts = tiling.DepthParts();
  return {
      .shape = m_by_n(tiling.rows, tiling.columns) + "x" + Size(tiling.depth / depth_parts),
      .types = (swapped ? rhs_type + "," + lhs_type : lhs_type + "," + rhs_type) + "," + out_type,
      .intrinsic = tiling.IsScalar() ? "none" : Name(*tiling.intrinsic, swapped),
      .tile = m_by_n(tiling.tile_rows, tiling.TileColumns()),
      .blocks =
          m_by_n(std::min(blocking.rows, tiling.rows), std::min(blocking.columns, tiling.columns)) +
          "x" + Size(std::min(blocking.depth, tiling.depth) / depth_parts),
      .a = swapped ? RhsWord(plan) : LhsWord(plan),
      .b = swapped ? LhsWord(plan) : RhsWord(plan)};
}

std::string DescribeInLine(const Plan& plan, const Target& target) {
  const int64_t batches = plan.tiling.batches;
  const int64_t splits = plan.blocking.depth_splits;
  return InLine(Describe(plan), batches == 1 ? "" : " batches=" + Size(batches), target) +
         OutputWords(plan.tiling.out) + (splits > 1 ? " k_splits=" + Size(splits) : "") +
         " threads=" + Size(plan.distribution.threads);
}

std::string DescribeInLine(const CompiledPlan& plan) {
  const CompiledProblem& problem = plan.problem;
  const bool swapped = plan.tiling.swapped;
  const std::string lhs = plan.stages_lhs ? "packed" : "in-place";
  std::string rhs = plan.tiling.rhs.IsStaged() ? "packed" : "in-place";
  if (plan.tile.form == RhsForm::kDots) rhs = "dot-products";
  const Description words = {.shape = MByN(false, problem.m, problem.n) + "x" + Size(problem.k),
                             .types = std::string(Name(problem.a)) + "," +
                                      std::string(Name(problem.b)) + "," +
                                      std::string(Name(problem.epilogue.result)),
                             .intrinsic = Name(*plan.tile.intrinsic, swapped),
                             .tile = MByN(swapped, plan.tile.rows, plan.tiling.TileColumns()),
                             .blocks = MByN(swapped, plan.blocking.rows, plan.blocking.columns) +
                                       "x" + Size(plan.blocking.depth),
                             .a = swapped ? rhs : lhs,
                             .b = swapped ? lhs : rhs};
  return InLine(words, "", problem.target) + " epilogue=" + Spell(problem.epilogue) +
         " kernel=" + (plan.ukernel.empty() ? "generated" : plan.ukernel) +
         (plan.kernel_note.empty() ? "" : " (" + plan.kernel_note + ")");
}

}  // namespace innertile
