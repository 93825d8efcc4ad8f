// A call of row steps. Its unit is a block of values that stays in L1 while all steps pass over it.
#ifndef INNERTILE_PLAN_ROWS_STEPS_PLAN_H_
#define INNERTILE_PLAN_ROWS_STEPS_PLAN_H_

#include <span>
#include <string>

#include "model/row_abi.h"
#include "plan/rows/row_array.h"
#include "plan/schedule.h"

namespace innertile {

inline constexpr int kMostRowSteps = 16;

struct RowStep {
  RowOperation operation;
  float first;
  float second;
  int64_t count;
  RowArray operand;
  RowArray weight;
};

struct StepsProblem {
  ByDimension sizes;
  RowArray x;
  RowArray out;
  std::span<RowStep> steps;

  // Joins dimensions, and may exchange two, so that rows are long. It changes no result.
  void Simplify();
};

struct StepsPlan {
  static constexpr const char* kName = "rows";

  StepsPlan(const StepsProblem& problem, const Target& target, int most_threads);
  [[nodiscard]] std::string Describe(int threads_used) const;

  StepsProblem problem;
  const Target& target;
  int64_t block_rows;
  int64_t block_columns;
  int64_t pitch;         // of a block's rows in the scratch
  int64_t thread_bytes;  // for two blocks: the values, and an operand
  Workload work;         // numbered [batch][head][block of rows][block of columns]
  int threads;
};

}  // namespace innertile

#endif  // INNERTILE_PLAN_ROWS_STEPS_PLAN_H_
