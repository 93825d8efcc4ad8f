#include "internals.h"

#include <algorithm>
#include <memory>
#include <stdexcept>

#include "api/weights.h"
#include "measure/planned_problem.h"
#include "plan/describe.h"
#include "runtime/matmul/product_job.h"
#include "runtime/memory.h"

// NOLINTNEXTLINE(modernize-avoid-c-arrays, readability-identifier-naming): the build emits it.
extern "C" const innertile::CatalogueEntry innertile_catalogue[];

namespace innertile::bench {
namespace {

Addresses AddressesOf(const innertile_problem& call) {
  return {.a = static_cast<const std::byte*>(call.a.data),
          .b = call.weights == nullptr ? static_cast<const std::byte*>(call.b.data)
                                       : call.weights->stored.data,
          .c = static_cast<std::byte*>(call.c.data)};
}

void RunJob(const PreparedProblem& product, const Addresses& addresses) {
  static Reporter reporter;
  const ScratchLease scratch(ProductJob::ScratchBytes(product, product.threads));
  const Team team(
      {.count = product.threads, .cores = TheHost().cores, .is_brief = product.is_brief});
  ProductJob job(product, {.addresses = addresses, .cache = {nullptr, 0}}, team.Size(),
                 scratch.Data(), reporter);
  team.Run(job);
}

}  // namespace

const Host& TheHost() {
  static const Host host = DetectHostWithAmx();
  return host;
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

measure::Contender Candidates::MakeContender(const Plan& plan) {
  static const KernelTable kernels(innertile_catalogue);
  const auto product = std::make_shared<PreparedProblem>(
      PreparedProblem{.problem = problem_, .target = &TheHost().target});
  UsePlan(*product, plan, kernels, {.beta = {problem_.steps.has_beta ? 1.0 : 0.0}});
  const auto run = [this, product](int64_t calls) {
    for (int64_t i = 0; i < calls; ++i) {
      RunJob(*product, AddressesOf(multiplier_.Aim(workload_.Next(), product->threads)));
    }
  };
  return {.name = DescribeInLine(plan, TheHost().target),
          .work = Operations(workload_.product()),
          .run = run};
}

}  // namespace innertile::bench
