// The libraries that Innertile is measured against. Each is set up on first use.
#ifndef INNERTILE_BENCH_PEERS_PEER_H_
#define INNERTILE_BENCH_PEERS_PEER_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "measure/attention.h"
#include "measure/recurrent.h"
#include "measure/reference.h"
#include "measure/rounds.h"
#include "measure/workload.h"

namespace innertile::bench {

using MaybeContender = std::optional<measure::Contender>;

// One of a peer's ways to multiply. The fastest one stands for the peer.
struct Variant {
  std::string name;
  // Nothing where this way cannot do the product. The first call leaves its result in the
  // workload's C. The caller fills in the contender's name and work.
  std::function<MaybeContender(measure::Workload&, int threads)> prepare;
};

struct Peer {
  std::string name;
  std::string version = "missing";  // empty for another way to use Innertile
  std::vector<Variant> variants;    // none if it is missing
};

const Peer& OneDnn();
const Peer& OpenBlas();
const Peer& Mkl();
const Peer& IreeMmt4d();
const Peer& IreeInnerTiled();
const Peer& Libxsmm();
const Peer& Ggml();

// ggml's to_float, or nothing if ggml is missing.
measure::Dequantizer GgmlDequantizer();

// FLASH_ATTN_EXT, or nothing if ggml is missing.
MaybeContender GgmlAttention(measure::AttentionWorkload& workload, int threads);

// The first is GATED_DELTA_NET or SSM_SCAN, and the second CONCAT, SSM_CONV and SILU. They take
// only f32, and give nothing if ggml is missing. The caller fills in the contender's work.
MaybeContender GgmlNodes(const measure::LinearAttentionWorkload& workload, int threads);
MaybeContender GgmlNodes(const measure::CausalConvWorkload& workload, int threads);

// A contender that hands each of the workload's calls to `multiply`.
template <typename Multiply>
measure::Contender EachCall(measure::Workload& workload, const Multiply& multiply) {
  return {.run = [&workload, multiply](int64_t calls) {
    for (int64_t i = 0; i < calls; ++i) multiply(workload.Next());
  }};
}

}  // namespace innertile::bench

#endif  // INNERTILE_BENCH_PEERS_PEER_H_
