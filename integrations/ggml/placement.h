// Which weights Innertile takes. As llama.cpp loads a model, it offers each weight to the buffer
// types in turn, inside a made-up node that shows its use. It then allocates each type's buffer.
#ifndef INNERTILE_INTEGRATIONS_GGML_PLACEMENT_H_
#define INNERTILE_INTEGRATIONS_GGML_PLACEMENT_H_

#include "abi.h"

namespace innertile::ggml {

// Answers an offer. To a real node on a weight already taken, the answer is always yes.
bool Accepts(const Tensor& node);

// Whether this offers, to another buffer type, the weight that was just found beyond the budget.
bool MustStayMapped(const Tensor& node);

// Logs what came of this thread's offers since the last report, if there were any.
void ReportPlacement();

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_PLACEMENT_H_
