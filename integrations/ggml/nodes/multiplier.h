// Runs products, and keeps what one node can pass to a later one. Graphs that run at once have
// different multipliers.
#ifndef INNERTILE_INTEGRATIONS_GGML_NODES_MULTIPLIER_H_
#define INNERTILE_INTEGRATIONS_GGML_NODES_MULTIPLIER_H_

#include <map>
#include <tuple>
#include <vector>

#include "ggml/nodes/product.h"
#include "ggml/nodes/skipped_slots.h"
#include "ggml/nodes/threads.h"
#include "ggml/weights/weight.h"

namespace innertile::ggml {

class Multiplier {
 public:
  // `shares_activations` says that the last product which could share its activations had these
  // very ones.
  innertile_status Multiply(const Product& product, const Threads& threads,
                            bool shares_activations);

 private:
  // All that a plan depends on. X and D are given at each run, so their addresses are left out.
  struct Signature {
    std::array<Array, 4> arrays;
    uint64_t packed_serial;
    const char* name;
    Threads threads;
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
                                      const Threads& threads) const;
  innertile_status Run(const Product& product, const Packed* packed, const Threads& threads,
                       bool shares_activations);
  innertile_status LendCache(innertile_problem& problem);
  innertile_status MakePlan(const Product& product, const Packed* packed, const Threads& threads,
                            KeptPlan& kept);

  // The last plan for each W's address, K and N. One token after another finds it there.
  std::map<std::tuple<const void*, int64_t, int64_t>, KeptPlan> plans_;
  // Not in ggml's work buffer, which the nodes between Q, K and V overwrite.
  std::vector<std::byte> cache_;
  bool has_filled_cache_ = false;
  LiveSlots live_slots_;
};

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_NODES_MULTIPLIER_H_
