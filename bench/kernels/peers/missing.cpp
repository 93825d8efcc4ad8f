// Stands in for the peers whose headers the build did not find.
#include "peers/peer.h"

namespace innertile::bench {

#ifndef INNERTILE_HAVE_ONEDNN
const Peer& OneDnn() {
  static const Peer peer = {.name = "oneDNN"};
  return peer;
}
#endif

#ifndef INNERTILE_HAVE_LIBXSMM
const Peer& Libxsmm() {
  static const Peer peer = {.name = "LIBXSMM"};
  return peer;
}
#endif

#ifndef INNERTILE_HAVE_GGML
const Peer& Ggml() {
  static const Peer peer = {.name = "ggml"};
  return peer;
}

measure::Dequantizer GgmlDequantizer() { return {}; }

MaybeContender GgmlAttention(measure::AttentionWorkload& /*workload*/, int /*threads*/) {
  return {};
}

MaybeContender GgmlNodes(const measure::LinearAttentionWorkload& /*workload*/, int /*threads*/) {
  return {};
}

MaybeContender GgmlNodes(const measure::CausalConvWorkload& /*workload*/, int /*threads*/) {
  return {};
}
#endif

}  // namespace innertile::bench
