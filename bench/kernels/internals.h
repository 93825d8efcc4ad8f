// The benchmark's own copy of the runtime, for what the public interface does not offer: running a
// plan that the cost model did not choose.
#ifndef INNERTILE_BENCH_INTERNALS_H_
#define INNERTILE_BENCH_INTERNALS_H_

#include <optional>
#include <vector>

#include "measure/library.h"
#include "plan/plan.h"
#include "platform/host.h"

namespace innertile::bench {

const Host& TheHost();

// Every plan for a product without experts. Must outlive its contenders.
class Candidates {
 public:
  // Throws std::runtime_error unless the first is the plan that the library runs.
  Candidates(measure::Workload& workload, int threads);

  // The lowest estimate first.
  [[nodiscard]] const std::vector<Plan>& plans() const { return plans_; }

  measure::Contender MakeContender(const Plan& plan);

 private:
  measure::Workload& workload_;
  measure::Multiplier multiplier_;
  // Not the library's own, which points into the library's copy of the tables.
  std::optional<WeightsLayout> weights_;
  Problem problem_;
  std::vector<Plan> plans_;
};

}  // namespace innertile::bench

#endif  // INNERTILE_BENCH_INTERNALS_H_
