// ggml's two recurrences as Innertile's linear attention. With the innermost dimension first:
//
//   GATED_DELTA_NET  Q, K[D,Hk,T,B]  V[D,H,T,B]  G[1 or D,H,T,B]  beta[1,H,T,B]  S[D,D,H,B]
//   SSM_SCAN         S[N,D,H,any]  X[D,H,T,B]  dt[H,T,B]  A[1,H]  B, C[N,G,T,B]  ids[B]
//
// A node holds the outputs, and then each sequence's last few states. Older releases give the delta
// rule its states as [D·D·H, slots, B], and put the newest last.
#ifndef INNERTILE_INTEGRATIONS_GGML_NODES_RECURRENCE_H_
#define INNERTILE_INTEGRATIONS_GGML_NODES_RECURRENCE_H_

#include <optional>
#include <vector>

#include "ggml/nodes/chain.h"

namespace innertile::ggml {

// The newest state of each sequence, and the bytes from one to the one before it.
struct KeptStates {
  Array newest;
  int64_t stride;
};

// The arrays have ggml's order of dimensions.
struct Recurrence {
  Array q, k, v, out;
  Array log_decay, beta;  // the delta rule's
  Array dt, a;            // the scan's, from which its step and its decay are made
  Array initial;          // a state for each sequence or, with `ids`, any number
  Array ids;
  KeptStates kept;
  int64_t snapshots;  // how many states before the newest are written
  const char* name;

  // A joined node copies the kept states to llama.cpp's cache. Where no sequence would overwrite
  // another's initial state, they are written there instead.
  struct Cache {
    Chain copy;
    KeptStates states;
  };
  std::optional<Cache> cache;
};

// The result is empty unless the node is a recurrence that Innertile serves.
std::optional<Recurrence> RecurrenceOf(const Tensor& node);

innertile_status Run(const Recurrence& recurrence, const Threads& threads,
                     std::vector<float>& scratch);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_NODES_RECURRENCE_H_
