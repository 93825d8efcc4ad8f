// The ARGSORT by which a mixture chooses its experts. Only the first few of each row are ever read,
// so those are picked out and the rest is not sorted. Of equal values, the earlier comes first.
#ifndef INNERTILE_INTEGRATIONS_GGML_NODES_RANKING_H_
#define INNERTILE_INTEGRATIONS_GGML_NODES_RANKING_H_

#include <optional>

#include "ggml/abi/operations.h"

namespace innertile::ggml {

inline constexpr Operation kArgsort = {"ARGSORT", 1, 1};

struct Ranking {
  Array x;
  Array out;
  int64_t wanted;  // how many of each row's indices are written
};

// The result is empty unless the node sorts short rows of f32, from the largest down.
std::optional<Ranking> RankingOf(const Tensor& node);

void Rank(const Ranking& ranking);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_NODES_RANKING_H_
