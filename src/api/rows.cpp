// The entry point for row steps, and the checks of its arguments.
#include "api/current.h"
#include "api/entry_points.h"
#include "api/weights.h"
#include "runtime/rows/row_job.h"

namespace innertile {
namespace {

constexpr std::string_view kName = "a row step";

class CheckedSteps {
 public:
  using Plan = StepsPlan;
  using Job = RowJob<Plan>;
  static constexpr bool kMayUseAmx = false;

  explicit CheckedSteps(const innertile_rows_problem* problem) {
    const Current current(problem, "problem");
    const innertile_rows_problem& given = *current;
    for (const auto& [name, size] :
         {std::pair("batches", given.batches), std::pair("heads", given.heads),
          std::pair("rows", given.rows), std::pair("columns", given.columns)}) {
      CheckSize(size, name);
    }
    CheckCounts({{"step_count", given.step_count}});
    RequireAtMost(kMostRowSteps, "step_count", given.step_count, "one call");
    Require(given.steps != nullptr || given.step_count == 0, "steps is NULL");
    name_ = given.name;
    shape_ = {given.batches, given.heads, given.rows, given.columns};
    problem_.sizes = {given.columns, given.rows, given.heads, given.batches};
    problem_.out = CheckedRows(AsInput(given.out), "out", shape_, out_, kName);
    out_.footprint.RequireDistinctElements("out");
    out_.RequirePresent();
    problem_.x = CheckedInput(given.x, "x", shape_);
    problem_.steps = std::span(steps_).first(given.step_count);
    for (int i = 0; i < given.step_count; ++i) steps_[i] = CheckedStep(given.steps[i], i);
    if (!WritesNothing()) problem_.Simplify();
  }
  CheckedSteps(const CheckedSteps&) = delete;
  CheckedSteps& operator=(const CheckedSteps&) = delete;

  [[nodiscard]] const StepsProblem& problem() const { return problem_; }
  [[nodiscard]] bool WritesNothing() const { return out_.footprint.IsEmpty(); }
  [[nodiscard]] CallRecord Call() const {
    if (WritesNothing()) return {};
    return {name_,
            0,
            shape_.batches * shape_.heads * shape_.rows,
            shape_.columns,
            std::ssize(problem_.steps),
            Plan::kName};
  }

 private:
  RowArray CheckedInput(const innertile_heads_input& given, std::string_view name,
                        HeadsShape shape) {
    const RowArray array = CheckedRows(given, name, shape, input_, kName);
    if (!WritesNothing()) input_.RequirePresent();
    if (shape.columns != shape_.columns || !AreTheSame(array, problem_.out))
      out_.RequireApart(input_);
    return array;
  }

  RowStep CheckedStep(const innertile_row_step& given, int index) {
    Require(given.operation >= INNERTILE_ROW_ADD && given.operation <= INNERTILE_ROW_REPLACE_NAN,
            "steps[", index, "].operation is ", given.operation, ", which is no operation");
    RowStep step = {static_cast<RowOperation>(given.operation), given.first, given.second,
                    given.columns};
    if (step.operation == RowOperation::kRotatePairs ||
        step.operation == RowOperation::kRotateHalves) {
      Require(given.columns >= 0 && given.columns <= shape_.columns && given.columns % 2 == 0,
              "steps[", index, "].columns is ", given.columns, "; it must be even, and at most ",
              shape_.columns);
    }
    if (InfoOf(step.operation).has_operand)
      step.operand = CheckedInput(given.operand, "operand", shape_);
    if (given.weight.data == nullptr) return step;
    Require(step.operation == RowOperation::kAdd && given.weight.type == INNERTILE_F32, "steps[",
            index, "].weight must be f32, and serves only INNERTILE_ROW_ADD");
    step.operation = RowOperation::kAddWeighted;
    step.weight =
        CheckedInput(given.weight, "weight", {shape_.batches, shape_.heads, shape_.rows, 1});
    step.weight.strides[kColumns] = 0;
    return step;
  }

  StepsProblem problem_;
  std::array<RowStep, kMostRowSteps> steps_;
  HeadsShape shape_;
  const char* name_;
  Memory out_;
  Memory input_;  // the one that is being checked
};

}  // namespace
}  // namespace innertile

innertile_status innertile_rows(const innertile_rows_problem* problem) {
  return innertile::EntryPoints<innertile::CheckedSteps>::Run(problem);
}
