// The values of ggml's formats of 32 weights, written out from their definitions.
#ifndef INNERTILE_TESTS_SUPPORT_DEQUANTIZE_H_
#define INNERTILE_TESTS_SUPPORT_DEQUANTIZE_H_

#include <cstddef>
#include <vector>

#include "innertile/innertile.h"

namespace innertile::test {

// `count` values, in whole blocks.
std::vector<double> Dequantize(innertile_type format, const std::byte* blocks, int64_t count);

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_SUPPORT_DEQUANTIZE_H_
