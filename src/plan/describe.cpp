#include "plan/describe.h"

#include <algorithm>
#include <utility>

namespace innertile {
namespace {

std::string LhsWord(const Plan& plan) {
  if (plan.IsQuantized()) return "quantized";
  if (plan.weights == nullptr && plan.lhs_access == LhsAccess::kShared) return "packed,shared";
  if (plan.choice.lhs_by_columns) return "in-place,transposed";
  return plan.lhs_access == LhsAccess::kInPlace ? "in-place" : "packed";
}

std::string RhsWord(const Plan& plan) {
  std::string word = plan.choice.rhs_access == RhsAccess::kDots ? "dot-products" : "in-place";
  if (plan.weights != nullptr)
    word = plan.weights->IsByColumns() ? "prepacked," + word : "prepacked";
  if (plan.choice.rhs_access == RhsAccess::kPacked) {
    word = plan.weights == nullptr ? "packed" : "prepacked,expanded";
  }
  if (plan.shares_rhs) word += ",shared";
  return plan.choice.streaming ? word + ",streamed" : word;
}

}  // namespace

Description Describe(const Plan& plan) {
  const bool swapped = plan.choice.swapped;
  const auto m_by_n = [&](int64_t rows, int64_t columns) {
    if (swapped) std::swap(rows, columns);
    return std::to_string(rows) + "x" + std::to_string(columns);
  };
  const std::string lhs_type(Name(plan.lhs.type));
  const std::string rhs_type(plan.IsQuantized() ? plan.weights->format->name : Name(plan.rhs.type));
  return {.shape = m_by_n(plan.rows, plan.columns) + "x" + std::to_string(plan.depth),
          .types = (swapped ? rhs_type + "," + lhs_type : lhs_type + "," + rhs_type) + "," +
                   std::string(Name(plan.out.type)),
          .intrinsic = Name(*plan.intrinsic, swapped),
          .tile = m_by_n(plan.tile_rows, plan.tile_columns),
          .blocks = m_by_n(std::min(plan.block_rows, plan.rows),
                           std::min(plan.block_columns, plan.columns)) +
                    "x" + std::to_string(std::min(plan.block_depth, plan.depth)),
          .a = swapped ? RhsWord(plan) : LhsWord(plan),
          .b = swapped ? LhsWord(plan) : RhsWord(plan)};
}

std::string DescribeInLine(const Plan& plan, const Target& target) {
  const Description words = Describe(plan);
  std::string line = "shape=" + words.shape;
  if (plan.batches != 1) line += " batches=" + std::to_string(plan.batches);
  line += " types=" + words.types + " target=" + std::string(target.name) +
          " intrinsic=" + words.intrinsic + " tile=" + words.tile + " blocks=" + words.blocks +
          " a=" + words.a + " b=" + words.b;
  if (plan.depth_splits > 1) line += " k_splits=" + std::to_string(plan.depth_splits);
  return line + " threads=" + std::to_string(plan.threads);
}

}  // namespace innertile
