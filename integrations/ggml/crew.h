// Lends ggml's threads to Innertile for one node. ggml calls the plug-in on all of them. The first
// leads: it calls Innertile, which hands back work for all through a parallel_for callback.
//
//   leader:  plan_run -> post the work -> barrier -> work -> wait for helpers still working
//   helper:                               barrier -> work
//
// That is one barrier, as in ggml's own products.
#ifndef INNERTILE_INTEGRATIONS_GGML_CREW_H_
#define INNERTILE_INTEGRATIONS_GGML_CREW_H_

#include "abi.h"

namespace innertile::ggml {

// What the crew needs of ggml's work buffer.
inline constexpr size_t kCrewBytes = 128;

class Leader {
 public:
  void Begin(const ComputeParams& params) { waiting_ = &params; }
  // An innertile_parallel_for, whose context is the leader.
  static void Lend(void* leader, int32_t threads, void (*work)(void*), void* argument);
  // Dismisses the helpers if the product was too small to need them.
  void End();

 private:
  const ComputeParams* waiting_ = nullptr;
};

void Help(const ComputeParams& params);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_CREW_H_
