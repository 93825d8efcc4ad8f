// One call of attention:
//
//   attend  ->  merge the pieces, if threads shared a line's keys
#ifndef INNERTILE_RUNTIME_ATTENTION_ATTENTION_JOB_H_
#define INNERTILE_RUNTIME_ATTENTION_ATTENTION_JOB_H_

#include <cstddef>
#include <cstdint>

#include "runtime/attention/attention_loop.h"
#include "runtime/threads/job.h"

namespace innertile {

class AttentionJob final : public Job {
 public:
  static int64_t ScratchBytes(const AttentionPlan& plan) {
    return plan.threads * ThreadStride(plan.scratch.thread_bytes) + plan.scratch.shared_bytes;
  }
  // This is enough for the problem with any fewer queries or keys too.
  static int64_t MostScratchBytes(const AttentionPlan& plan, int threads) {
    return threads * ThreadStride(plan.scratch.thread_bytes) + plan.scratch.most_shared_bytes;
  }

  // The plan and the scratch, which is aligned to a cache line, must outlive the job.
  AttentionJob(const AttentionPlan& plan, const AttentionCall& call, const KernelTable& kernels,
               int threads, std::byte* scratch, Reporter& reporter);

 private:
  void Compute(Stage stage, Range units, int thread) const override;
  [[nodiscard]] std::string Describe() const override { return plan_.Describe(threads_); }
  [[nodiscard]] std::byte* StatesOf(int64_t line) const;

  const AttentionPlan& plan_;
  AttentionCall call_;
  const KernelTable& kernels_;
  int threads_;
  std::byte* scratch_;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_ATTENTION_ATTENTION_JOB_H_
