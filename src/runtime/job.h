// One call of a product, as a list of chunks in up to three stages:
//
//   pack what is shared  ->  multiply  ->  add up the splits of K
#ifndef INNERTILE_RUNTIME_JOB_H_
#define INNERTILE_RUNTIME_JOB_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "runtime/block_loop.h"
#include "runtime/chunk_queue.h"
#include "runtime/expert_groups.h"
#include "runtime/product.h"
#include "runtime/report.h"
#include "runtime/shared_lhs.h"

namespace innertile {

struct Call {
  Addresses addresses;
  ActivationCache cache;
  const char* name;
};

class Job final : public Work {
 public:
  static int64_t ScratchBytes(const Product& product, int threads);
  // Enough for the problem with any smaller M too.
  static int64_t MostScratchBytes(const Product& product, int threads);

  // The product and the scratch, which is aligned to a cache line, must outlive the job.
  Job(const Product& product, const Call& call, int threads, std::byte* scratch,
      Reporter& reporter);

  [[nodiscard]] int Chunks() const override { return reduce_begin_ + reducing_.Chunks(); }
  [[nodiscard]] int Prerequisites(int chunk) const override;
  void Run(int chunk, int thread) override;

  [[nodiscard]] const Schedule& packing() const { return packing_; }
  [[nodiscard]] const Schedule& multiplying() const { return multiplying_; }
  [[nodiscard]] const Schedule& reducing() const { return reducing_; }
  [[nodiscard]] const ExpertGroups& experts() const { return experts_; }

 private:
  void Compute(int chunk, int thread) const;
  void PackRows(Range rows) const;
  void PackPlainOperands(Range units) const;
  void Multiply(Range units, std::byte* scratch) const;
  void MultiplyExperts(Range units, std::byte* scratch) const;
  void Reduce(Range units) const;
  [[nodiscard]] const char* StageName(int chunk) const;
  void Report(int chunk, int64_t start) noexcept;
  // Points a region and its store at one of the packed matrices.
  void AimAtWeights(int64_t matrix, Region& region, StoreArgs& store) const;

  const Product& product_;
  const Routine& routine_;
  const Plan& plan_;
  Addresses addresses_;
  int threads_;
  ExpertGroups experts_ = {};
  std::byte* shared_;
  std::byte* thread_scratch_;
  int64_t thread_scratch_bytes_;

  Schedule packing_;
  Schedule multiplying_;
  Schedule reducing_;
  int multiply_begin_;
  int reduce_begin_;

  Reporter* reporter_ = nullptr;  // if there is anything to report
  CallRecord record_ = {};
  int64_t start_ = 0;
  std::atomic<int> reported_ = 0;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_JOB_H_
