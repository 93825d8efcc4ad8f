// One call of a product without experts:
//
//   stage what is shared  ->  multiply  ->  add up the splits of K
#ifndef INNERTILE_RUNTIME_MATMUL_PRODUCT_JOB_H_
#define INNERTILE_RUNTIME_MATMUL_PRODUCT_JOB_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "runtime/matmul/prepared_problem.h"
#include "runtime/operands/activation_cache.h"
#include "runtime/threads/job.h"

namespace innertile {

struct Call {
  Addresses addresses;
  ActivationCache cache;
  const char* name;
  bool runs_later = false;  // so other calls may use the cache first
};

class ProductJob final : public Job {
 public:
  static int64_t ScratchBytes(const PreparedProblem& prepared, int threads);
  // This is enough for the problem with any smaller M too.
  static int64_t MostScratchBytes(const PreparedProblem& prepared, int threads);

  // The problem and the scratch, which is aligned to a cache line, must outlive the job.
  ProductJob(const PreparedProblem& prepared, const Call& call, int threads, std::byte* scratch,
             Reporter& reporter);

 private:
  void Compute(Stage stage, Range units, int thread) const override;
  [[nodiscard]] std::string Describe() const override;
  void Share(const Feed& feed, bool is_a, Range units, std::byte* copy) const;
  void Multiply(Range units, std::byte* scratch) const;
  void MultiplyLines(Range units, std::byte* scratch) const;
  [[nodiscard]] std::byte* SumsOfSplit(int64_t split) const;
  void Reduce(Range units) const;

  const PreparedProblem& prepared_;
  const LinkedPlan& plan_;
  const Tiling& tiling_;
  Addresses addresses_;
  int threads_;
  std::byte* thread_scratch_;
  std::byte* shared_;
  std::optional<ActivationCache> cache_to_fill_;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_MATMUL_PRODUCT_JOB_H_
