// ggml's own extra buffer types, such as its repack, copy the weights that they accept. They are
// offered what the plug-in declines, so a weight stays mapped only if they decline it too.
#ifndef INNERTILE_INTEGRATIONS_GGML_OTHER_TYPES_H_
#define INNERTILE_INTEGRATIONS_GGML_OTHER_TYPES_H_

#include "abi.h"

namespace innertile::ggml {

// From now on the type declines the offers for which `declines` holds.
void Restrain(BufferType& type, bool (*declines)(const Tensor& node));

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_OTHER_TYPES_H_
