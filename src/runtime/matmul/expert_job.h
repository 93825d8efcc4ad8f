// One call of a mixture of experts:
//
//   gather the rows, if they are few  ->  multiply each expert's
//
// Few rows are gathered once, together, since several threads will need each expert's. Of many, a
// thread gathers only the group that it is about to multiply, which bounds the scratch.
#ifndef INNERTILE_RUNTIME_MATMUL_EXPERT_JOB_H_
#define INNERTILE_RUNTIME_MATMUL_EXPERT_JOB_H_

#include <cstddef>
#include <cstdint>

#include "runtime/matmul/expert_groups.h"
#include "runtime/matmul/product_job.h"

namespace innertile {

class ExpertJob final : public Job {
 public:
  static int64_t ScratchBytes(const PreparedProblem& prepared, int threads);
  static int64_t MostScratchBytes(const PreparedProblem& prepared, int threads);
  ExpertJob(const PreparedProblem& prepared, const Call& call, int threads, std::byte* scratch,
            Reporter& reporter);

  [[nodiscard]] const ExpertGroups& experts() const { return experts_; }

 private:
  void Compute(Stage stage, Range units, int thread) const override;
  [[nodiscard]] std::string Describe() const override;
  void Gather(const ExpertGroup& group, Range panels, std::byte* to) const;
  void Multiply(const ExpertGroup& group, Range units, int thread) const;

  const PreparedProblem& prepared_;
  const Feed& lhs_;  // every plan's is the same
  Addresses addresses_;
  int threads_;
  bool shares_rows_;
  std::byte* thread_scratch_;
  int64_t thread_stride_;
  std::byte* gathered_;
  ExpertGroups experts_;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_MATMUL_EXPERT_JOB_H_
