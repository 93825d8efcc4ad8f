// A matmul job has room for either kind of job that a prepared problem may need.
#ifndef INNERTILE_RUNTIME_MATMUL_MATMUL_JOB_H_
#define INNERTILE_RUNTIME_MATMUL_MATMUL_JOB_H_

#include <variant>

#include "runtime/matmul/expert_job.h"
#include "runtime/matmul/product_job.h"

namespace innertile {

class MatmulJob {
 public:
  static int64_t ScratchBytes(const PreparedProblem& prepared, int threads) {
    return prepared.problem.routed ? ExpertJob::ScratchBytes(prepared, threads)
                                   : ProductJob::ScratchBytes(prepared, threads);
  }
  static int64_t MostScratchBytes(const PreparedProblem& prepared, int threads) {
    return prepared.problem.routed ? ExpertJob::MostScratchBytes(prepared, threads)
                                   : ProductJob::MostScratchBytes(prepared, threads);
  }

  Job& Start(const PreparedProblem& prepared, const Call& call, int threads, std::byte* scratch,
             Reporter& reporter) {
    if (prepared.problem.routed) {
      return job_.emplace<ExpertJob>(prepared, call, threads, scratch, reporter);
    }
    return job_.emplace<ProductJob>(prepared, call, threads, scratch, reporter);
  }

 private:
  std::variant<std::monostate, ProductJob, ExpertJob> job_;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_MATMUL_MATMUL_JOB_H_
