// What stands behind the handle for weights, packed or in place.
#ifndef INNERTILE_API_WEIGHTS_H_
#define INNERTILE_API_WEIGHTS_H_

#include <cstdint>
#include <string_view>

#include "api/footprint.h"
#include "innertile/innertile.h"
#include "runtime/memory.h"
#include "runtime/operands/packed_weights.h"

struct innertile_weights {  // NOLINT(readability-identifier-naming)
  innertile::StoredWeights stored;
  innertile::Footprint footprint;  // from stored.data on
  innertile_type type;
  const std::byte* scale;  // f32, for scaled i8
  uint64_t serial;         // tells these weights from later ones at the same address
  innertile::Pages own_memory;

  [[nodiscard]] int64_t ScaleStride() const {
    return scale == nullptr ? 0 : stored.layout.n * int64_t{sizeof(float)};
  }
};

namespace innertile {

// Sizes above this are refused, so that sums and small multiples of them cannot overflow.
inline constexpr int64_t kLargestSize = int64_t{1} << 48;

void CheckSize(int64_t size, std::string_view name);

}  // namespace innertile

#endif  // INNERTILE_API_WEIGHTS_H_
