// Which element types `innertile matmul` can multiply, and what comes out. The library checks this
// too, but cannot name the files or say how to convert them.
#ifndef INNERTILE_TOOLS_INNERTILE_MATMUL_PRODUCT_TYPES_H_
#define INNERTILE_TOOLS_INNERTILE_MATMUL_PRODUCT_TYPES_H_

#include <span>

#include "innertile/innertile.h"
#include "innertile/matmul/operand.h"

namespace innertile::tools {

// Floating-point activations by i8 weights, whose column scales go into the packed weights.
bool IsScaledI8(const Operand& a, const Operand& b);

// The types that A·B may have, the default first. Throws if A and B do not go together.
std::span<const innertile_type> ResultTypes(const Operand& a, const Operand& b, bool has_scale);

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_INNERTILE_MATMUL_PRODUCT_TYPES_H_
