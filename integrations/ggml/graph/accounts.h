// Tells `innertile run`, the checks at load and the user what became of nodes.
#ifndef INNERTILE_INTEGRATIONS_GGML_GRAPH_ACCOUNTS_H_
#define INNERTILE_INTEGRATIONS_GGML_GRAPH_ACCOUNTS_H_

#include <cstdint>

#include "ggml/graph/step.h"

namespace innertile::ggml {

void CountServed(const Work& work, int64_t nanoseconds);
void CountLeft();  // a node of a kind that is usually served
void NoticeFallback(const Tensor& node, const char* cause);

// These are true under `innertile run`, and under `innertile run --profile`.
bool IsCounting();
bool IsProfiling();
void AddToProfile(const Step& step, int64_t tokens, int64_t nanoseconds);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_GRAPH_ACCOUNTS_H_
