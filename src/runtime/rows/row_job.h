// One call of row steps, of the convolution or of the recurrence. Each is a single stage of
// independent units, and needs scratch only for each thread.
#ifndef INNERTILE_RUNTIME_ROWS_ROW_JOB_H_
#define INNERTILE_RUNTIME_ROWS_ROW_JOB_H_

#include <algorithm>

#include "plan/rows/convolution_plan.h"
#include "plan/rows/recurrence_plan.h"
#include "plan/rows/steps_plan.h"
#include "runtime/rows/row_kernels.h"
#include "runtime/threads/job.h"

namespace innertile {

void RunUnits(const StepsPlan& plan, const RowKernels& kernels, Range units, std::byte* scratch);
void RunUnits(const ConvolutionPlan& plan, const RowKernels& kernels, Range units,
              std::byte* scratch);
void RunUnits(const RecurrencePlan& plan, const RowKernels& kernels, Range units,
              std::byte* scratch);

// Visits each line that the units reach, with their part of it in pieces. Parts count values, of
// which a unit has `unit_size`.
template <typename Visit>
void ForEachPiece(Range units, int64_t unit_size, int64_t line_size, int64_t largest_piece,
                  const Visit& visit) {
  const int64_t line_units = CeilDiv(line_size, unit_size);
  for (int64_t unit = units.begin; unit < units.end;) {
    const int64_t size = std::min(largest_piece, (units.end - unit) * unit_size);
    const Range piece = RangeFrom(unit % line_units * unit_size, size, line_size);
    visit(unit / line_units, piece);
    unit += CeilDiv(piece.Size(), unit_size);
  }
}

template <typename Plan>
class RowJob final : public Job {
 public:
  static int64_t ScratchBytes(const Plan& plan) { return MostScratchBytes(plan, plan.threads); }
  static int64_t MostScratchBytes(const Plan& plan, int threads) {
    return threads * ThreadStride(plan.thread_bytes);
  }

  // The plan and the scratch, which is aligned to a cache line, must outlive the job.
  RowJob(const Plan& plan, const CallRecord& record, const KernelTable& kernels, int threads,
         std::byte* scratch, Reporter& reporter)
      : Job(reporter, record),
        plan_(plan),
        kernels_(kernels, plan.target.features),
        threads_(threads),
        scratch_(scratch) {
    AddStage(kCompute, Plan::kName, plan.work, threads);
  }

 private:
  void Compute(Stage /*stage*/, Range units, int thread) const override {
    RunUnits(plan_, kernels_, units, scratch_ + thread * ThreadStride(plan_.thread_bytes));
  }
  [[nodiscard]] std::string Describe() const override { return plan_.Describe(threads_); }

  const Plan& plan_;
  RowKernels kernels_;
  int threads_;
  std::byte* scratch_;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_ROWS_ROW_JOB_H_
