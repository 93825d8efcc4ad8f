// Finds the keys that a mask hides at either end of a range, so that they cost no arithmetic.
#ifndef INNERTILE_RUNTIME_ATTENTION_VISIBLE_KEYS_H_
#define INNERTILE_RUNTIME_ATTENTION_VISIBLE_KEYS_H_

#include <cstddef>

#include "model/arithmetic.h"
#include "plan/attention_shape.h"

namespace innertile {

// The range from the first of these keys that a row of the mask shows to the last. It is empty if
// it shows none.
Range VisibleKeys(const HeadsView& mask, const std::byte* row, Range keys);

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_ATTENTION_VISIBLE_KEYS_H_
