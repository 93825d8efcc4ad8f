// One call of a composed product:
//
//   multiply  ->  add up the splits of K
#ifndef INNERTILE_RUNTIME_COMPOSED_JOB_H_
#define INNERTILE_RUNTIME_COMPOSED_JOB_H_

#include <cstddef>
#include <cstdint>

#include "runtime/matmul/product_job.h"

namespace innertile {

// As ProductJob.
class ComposedJob final : public Job {
 public:
  static int64_t ScratchBytes(const PreparedProblem& prepared, int threads);
  static int64_t MostScratchBytes(const PreparedProblem& prepared, int threads);

  // Computes a small product on this thread, with no job and with scratch on the stack.
  static bool TryOnStack(const PreparedProblem& prepared, const Addresses& addresses);

  ComposedJob(const PreparedProblem& prepared, const Call& call, int threads, std::byte* scratch,
              Reporter& reporter);

 private:
  void Compute(Stage stage, Range units, int thread) const override;
  [[nodiscard]] std::string Describe() const override;
  [[nodiscard]] Destination SumsOf(int64_t split) const;
  void Multiply(int64_t matrix, Range tiles, std::byte* scratch) const;
  template <typename N>
  void Reduce(Range units) const;

  const PreparedProblem& prepared_;
  const ComposedProduct& product_;
  Addresses addresses_;
  int threads_;
  std::byte* thread_scratch_;
  std::byte* shared_;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_COMPOSED_JOB_H_
