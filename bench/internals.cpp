#include "internals.h"

#include <algorithm>
#include <memory>
#include <stdexcept>

#include "api/weights.h"
#include "measure/planned_problem.h"
#include "plan/describe.h"
#include "runtime/memory.h"
#include "runtime/product_job.h"

// NOLINTNEXTLINE(modernize-avoid-c-arrays, readability-identifier-naming): the build emits it.
extern "C" const innertile::CatalogueEntry innertile_catalogue[];

namespace innertile::bench {
namespace {

class WrappedWork final : public Work {
 public:
  WrappedWork(Work& work, const ChunkWrapper& wrapper) : work_(work), wrapper_(wrapper) {}

  [[nodiscard]] int Chunks() const override { return work_.Chunks(); }
  [[nodiscard]] int Prerequisites(int chunk) const override { return work_.Prerequisites(chunk); }
  void Run(int chunk, int thread) override {
    wrapper_(thread, [&] { work_.Run(chunk, thread); });
  }

 private:
  Work& work_;
  const ChunkWrapper& wrapper_;
};

Addresses AddressesOf(const innertile_problem& call) {
  return {.a = static_cast<const std::byte*>(call.a.data),
          .b = call.weights == nullptr ? static_cast<const std::byte*>(call.b.data)
                                       : call.weights->stored.data,
          .c = static_cast<std::byte*>(call.c.data)};
}

void RunJob(const PreparedProblem& product, const Addresses& addresses,
            const ChunkWrapper& wrapper) {
  static Reporter reporter;
  const ScratchLease scratch(ProductJob::ScratchBytes(product, product.threads));
  const Team team(
      {.count = product.threads, .cores = TheHost().cores, .is_brief = product.is_brief});
  ProductJob job(product, {.addresses = addresses, .cache = {nullptr, 0}}, team.Size(),
                 scratch.Data(), reporter);
  WrappedWork wrapped(job, wrapper);
  team.Run(wrapper ? static_cast<Work&>(wrapped) : job);
}

}  // namespace

const Host& TheHost() {
  static const Host host = DetectHost();
  return host;
}

const KernelTable& TheKernels() {
  static const KernelTable kernels(innertile_catalogue);
  return kernels;
}

Candidates::Candidates(measure::Workload& workload, int threads)
    : workload_(workload),
      multiplier_(workload),
      weights_(PlannedWeights(workload.product(), TheHost().target)),
      problem_(PlannedProblem(workload.product(), weights_)) {
  multiplier_.Prepare();
  ForEachCandidate(problem_, TheHost().target, [&](const Candidate& candidate) {
    plans_.push_back(CompletePlan(candidate, threads));
  });
  // Among equals, the planner takes the first.
  std::iter_swap(plans_.begin(), std::ranges::min_element(plans_, {}, &Plan::Cycles));
  std::ranges::sort(plans_.begin() + 1, plans_.end(), {}, &Plan::Cycles);
  const std::string chosen = multiplier_.Explain(threads);
  if (DescribeInLine(plans_.front(), TheHost().target) != chosen) {
    throw std::runtime_error("the cheapest candidate is not the library's plan, " + chosen);
  }
}

measure::Contender Candidates::MakeContender(const Plan& plan, const ChunkWrapper& wrapper) {
  const auto product = std::make_shared<PreparedProblem>(
      PreparedProblem{.problem = problem_, .target = &TheHost().target});
  UsePlan(*product, plan, TheKernels(), 1, problem_.has_beta ? 1 : 0);
  const auto run = [this, product, wrapper](int64_t calls) {
    for (int64_t i = 0; i < calls; ++i) {
      RunJob(*product, AddressesOf(multiplier_.Aim(workload_.Next(), product->threads)), wrapper);
    }
  };
  return {.name = DescribeInLine(plan, TheHost().target),
          .work = Operations(workload_.product()),
          .run = run};
}

}  // namespace innertile::bench
