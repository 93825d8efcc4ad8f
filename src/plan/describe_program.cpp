#include <utility>

#include "plan/program.h"

namespace innertile {
namespace {

std::string Size(int64_t size) { return size == kDynamic ? "?" : std::to_string(size); }

}  // namespace

std::string DescribeInLine(const Program& program) {
  const Specification& problem = program.specification;
  const auto m_by_n = [&](int64_t rows, int64_t columns) {
    if (program.swapped) std::swap(rows, columns);
    return Size(rows) + "x" + Size(columns);
  };
  std::string a = program.packs_lhs ? "packed" : "in-place";
  std::string b = program.packs_rhs ? "packed" : "in-place";
  if (program.tile.form == RhsForm::kDots) b = "dot-products";
  if (program.swapped) std::swap(a, b);
  return "shape=" + m_by_n(program.rows, program.columns) + "x" + Size(program.depth) +
         " types=" + std::string(Name(problem.a)) + "," + std::string(Name(problem.b)) + "," +
         std::string(Name(problem.epilogue.result)) +
         " target=" + std::string(problem.target.name) +
         " intrinsic=" + Name(*program.tile.intrinsic, program.swapped) +
         " tile=" + m_by_n(program.tile.rows, program.TileColumns()) +
         " blocks=" + m_by_n(program.block_rows, program.block_columns) + "x" +
         Size(program.block_depth) + " a=" + a + " b=" + b +
         " epilogue=" + Spell(problem.epilogue) +
         " kernel=" + (program.ukernel.empty() ? "generated" : program.ukernel) +
         (program.kernel_note.empty() ? "" : " (" + program.kernel_note + ")");
}

}  // namespace innertile
