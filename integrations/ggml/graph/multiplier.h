// Runs products for one leading thread, and keeps what one node can pass to a later one. Contexts
// that run at once have different leaders.
#ifndef INNERTILE_INTEGRATIONS_GGML_GRAPH_MULTIPLIER_H_
#define INNERTILE_INTEGRATIONS_GGML_GRAPH_MULTIPLIER_H_

#include <map>
#include <tuple>
#include <vector>

#include "ggml/graph/crew.h"
#include "ggml/graph/product.h"
#include "ggml/graph/skipped_slots.h"
#include "ggml/weights/weight.h"

namespace innertile::ggml {

class Multiplier {
 public:
  explicit Multiplier(Leader& leader) : leader_(leader) {}

  // `packed` is null to read W in place. `shares_activations` says that the last product which
  // could share its activations had these very ones.
  innertile_status Multiply(const Product& product, const Packed* packed, int threads,
                            bool shares_activations);

 private:
  // All that a plan depends on. X and D are given at each run, so their addresses are left out.
  struct Signature {
    std::array<Array, 4> arrays;
    uint64_t packed_serial;
    const char* name;
    int threads;
    const void* cache;
    size_t cache_bytes;

    bool operator==(const Signature&) const = default;
  };

  struct PlanDeleter {
    void operator()(innertile_plan* plan) const { innertile_plan_free(plan); }
  };

  struct KeptPlan {
    Signature signature;
    OwnedWeights in_place;
    std::unique_ptr<innertile_plan, PlanDeleter> plan;
  };

  [[nodiscard]] Signature SignatureOf(const Product& product, const Packed* packed,
                                      int threads) const;
  innertile_status LendCache(innertile_problem& problem);
  innertile_status MakePlan(const Product& product, const Packed* packed, int threads,
                            KeptPlan& kept);

  Leader& leader_;
  // The last plan for each W's address, K and N. One token after another finds it there.
  std::map<std::tuple<const void*, int64_t, int64_t>, KeptPlan> plans_;
  // Not in ggml's work buffer, which the nodes between Q, K and V overwrite.
  std::vector<std::byte> cache_;
  LiveSlots live_slots_;
};

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_GRAPH_MULTIPLIER_H_
