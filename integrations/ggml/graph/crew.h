// Lends ggml's threads to Innertile for one node. ggml calls the plug-in on all of them. The first
// leads: it decides whether to take the node and calls Innertile, which hands back work for all
// through a parallel_for callback.
//
//   leader:  call Innertile -> post the work -> work -> wait for helpers still working
//   helper:                    wait for it   -> work
//
// The leader never waits for a helper to arrive. ggml's barrier after the node keeps one node's
// post from the next.
#ifndef INNERTILE_INTEGRATIONS_GGML_GRAPH_CREW_H_
#define INNERTILE_INTEGRATIONS_GGML_GRAPH_CREW_H_

#include <cstdint>

#include "ggml/abi/hooks.h"

namespace innertile::ggml {

class Leader {
 public:
  void Begin(const Worker& worker) { waiting_ = &worker; }
  // An innertile_parallel_for, whose context is the leader.
  static void Lend(void* leader, int32_t threads, void (*work)(void*), void* argument);
  // Whether the helpers still wait, so that the node can yet be left to ggml.
  [[nodiscard]] bool CanDecline() const { return waiting_ != nullptr; }
  // Dismisses helpers that still wait, and tells them whether the node is done.
  void End(bool is_done);

 private:
  const Worker* waiting_ = nullptr;
};

// False if the leader leaves the node to ggml.
bool Help(const Worker& worker);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_GRAPH_CREW_H_
