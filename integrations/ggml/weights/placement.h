// Which weights get a packed copy. As llama.cpp loads a model, it offers each weight to the extra
// buffer types in turn, inside a made-up node that shows its use. A weight that all decline stays
// in the mapped file, and is multiplied there.
#ifndef INNERTILE_INTEGRATIONS_GGML_WEIGHTS_PLACEMENT_H_
#define INNERTILE_INTEGRATIONS_GGML_WEIGHTS_PLACEMENT_H_

#include <optional>

#include "ggml/abi/tensor.h"

namespace innertile::ggml {

// A Hooks::supports. To a real node on a weight that the type already has, the answer is yes.
bool AnswerOffer(BufferType* type, const Tensor& node);

// The bytes that the process had locked when this thread's last offers began. Empty without offers.
std::optional<int64_t> LockedBeforeLoad();
// llama.cpp locks only the memory that it can address. If it has locked any since it began to load
// a model, the packed weights are to be locked too.
bool HostHasLockedSince(std::optional<int64_t> locked_before_load);
void NoticeNotLocked();
// This corrects the line that has called some weights packed.
void NoticeInPlace(int64_t bytes);

// Gives the line that says what came of this thread's offers since the last, if there were any.
void ReportPlacement();
// A model of which nothing is packed gets no buffer, so a graph is the first sign that it loaded.
// This gives its line, or for a program that offers no weights, a line if there has been none.
void ReportAtFirstGraph();

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_WEIGHTS_PLACEMENT_H_
