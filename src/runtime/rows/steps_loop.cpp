// The first step reads x where it lies and the last writes out where it lies, if they are plain.
#include "runtime/rows/row_job.h"

namespace innertile {

void RunUnits(const StepsPlan& plan, const RowKernels& kernels, Range units, std::byte* scratch) {
  const StepsProblem& problem = plan.problem;
  const auto [columns, rows, heads, batches] = problem.sizes;
  const int64_t across = CeilDiv(columns, plan.block_columns);
  const int64_t down = CeilDiv(rows, plan.block_rows);
  const Rows block = {scratch, plan.pitch};
  const Rows operand_block = block.From(plan.block_rows);

  for (int64_t unit = units.begin; unit < units.end; ++unit) {
    const Range own_columns =
        RangeFrom(unit % across * plan.block_columns, plan.block_columns, columns);
    const Range own_rows = RangeFrom(unit / across % down * plan.block_rows, plan.block_rows, rows);
    const int64_t matrix = unit / across / down;
    const RowsSize size = {own_rows.Size(), own_columns.Size()};
    const auto part_of = [&](const RowArray& array) {
      return array.At(matrix / heads, matrix % heads).From(own_rows.begin, own_columns.begin);
    };
    const auto made_plain = [&](const Rows& given, const Rows& room) {
      if (given.ArePlain()) return given;
      kernels.Stage(given, room, size);
      return room;
    };

    const Rows out = part_of(problem.out);
    Rows values = made_plain(part_of(problem.x), block);
    for (const RowStep& step : problem.steps) {
      Rows operand = {};
      if (step.operand.Exists()) {
        operand = part_of(step.operand);
        const bool is_single = operand.column_stride == 0 && operand.type == Element::kF32 &&
                               !InfoOf(step.operation).needs_whole_rows;
        if (!is_single) operand = made_plain(operand, operand_block);
      }
      const Rows weights = step.weight.Exists() ? part_of(step.weight) : Rows{};
      const Rows to = &step == &problem.steps.back() && out.ArePlain() ? out : block;
      kernels.Apply(step.operation, values, to, size, operand,
                    {.weights = weights.data,
                     .weight_stride = weights.row_stride,
                     .count = step.count,
                     .first = step.first,
                     .second = step.second});
      values = to;
    }
    if (values.data != out.data) kernels.Store(values, out, size);
  }
}

}  // namespace innertile
