// Packing moves weights from their public layout into a WeightsLayout, and unpacking moves them
// back.
#ifndef INNERTILE_RUNTIME_OPERANDS_PACKED_WEIGHTS_H_
#define INNERTILE_RUNTIME_OPERANDS_PACKED_WEIGHTS_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "plan/weights_layout.h"
#include "runtime/kernel_table.h"
#include "runtime/threads/team.h"

namespace innertile {

// Some matrices of weights, packed or in place.
struct StoredWeights {
  WeightsLayout layout;
  int64_t matrices;
  const std::byte* data;
  int64_t matrix_stride;  // in bytes
};

// Packs weights in place into `packed`, which has room for their matrices in that layout. Any
// core may multiply any part, so the pages that this is first to touch are spread over `nodes`.
void PackWeights(const StoredWeights& in_place, const WeightsLayout& layout, std::byte* packed,
                 const KernelTable& kernels, Threads threads, std::span<const int> nodes);

// The bytes of one column, as UnpackWeights writes them: [matrix][column][depth].
int64_t PublicColumnBytes(const WeightsLayout& layout);
void UnpackWeights(const StoredWeights& weights, const KernelTable& kernels, std::byte* out);

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_OPERANDS_PACKED_WEIGHTS_H_
