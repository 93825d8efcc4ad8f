// ggml's FLASH_ATTN_EXT as Innertile's attention. With the innermost dimension first:
//
//   Q[DK,N,H,B]  K[DK,KV,Hkv,B]  V[DV,KV,Hkv,B]  mask[KV,N,m2,m3]  sinks[H]  rows[KV,B]
//   D[DV,H,N,B]
//
// The last three sources may be absent. With `rows`, K and V have one slice, from which each of Q's
// slices picks its keys.
#ifndef INNERTILE_INTEGRATIONS_GGML_NODES_ATTENTION_H_
#define INNERTILE_INTEGRATIONS_GGML_NODES_ATTENTION_H_

#include <optional>

#include "ggml/abi/tensor.h"
#include "ggml/nodes/threads.h"

namespace innertile::ggml {

struct Attention {
  Array q, k, v, mask, sinks, rows, d;
  float scale;
  float max_bias;  // ALiBi's
  float softcap;
  const char* name;  // the K cache's
};

// Empty unless the node is attention that Innertile serves.
std::optional<Attention> AttentionOf(const Tensor& node);

innertile_status Attend(const Attention& attention, const Threads& threads);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_NODES_ATTENTION_H_
