// What stands behind the handle for packed weights.
#ifndef INNERTILE_API_WEIGHTS_H_
#define INNERTILE_API_WEIGHTS_H_

#include <cstdint>
#include <string_view>

#include "innertile/innertile.h"
#include "runtime/memory.h"
#include "runtime/packed_weights.h"

struct innertile_weights {  // NOLINT(readability-identifier-naming)
  innertile::PackedWeights packed;
  innertile_type type;
  std::byte* scale;  // f32, for scaled i8
  uint64_t serial;   // tells these weights from later ones at the same address
  innertile::Pages own_memory;

  // From packed.data on, with the scales.
  [[nodiscard]] int64_t Bytes() const {
    const int64_t scale_bytes = scale == nullptr ? 0 : packed.layout.n * int64_t{sizeof(float)};
    return packed.matrices * (packed.layout.MatrixBytes() + scale_bytes);
  }
};

namespace innertile {

// Sizes above this are refused, so that sums and small multiples of them cannot overflow.
inline constexpr int64_t kLargestSize = int64_t{1} << 48;

void CheckSize(int64_t size, std::string_view name);

}  // namespace innertile

#endif  // INNERTILE_API_WEIGHTS_H_
