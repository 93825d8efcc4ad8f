// Weights from their public layout into a WeightsLayout, and back.
#ifndef INNERTILE_RUNTIME_PACKED_WEIGHTS_H_
#define INNERTILE_RUNTIME_PACKED_WEIGHTS_H_

#include <cstddef>
#include <cstdint>

#include "plan/problem.h"
#include "runtime/kernel_table.h"
#include "runtime/team.h"

namespace innertile {

struct PackedWeights {
  WeightsLayout layout;
  int64_t matrices;
  std::byte* data;
};

// Strides count bytes. For a block format, a row is a block deep.
struct WeightsSource {
  const std::byte* data;
  int64_t row_stride;
  int64_t column_stride;
  int64_t matrix_stride;
};

void PackWeights(const PackedWeights& weights, const WeightsSource& source,
                 const KernelTable& kernels, Threads threads);

// The bytes of one column, as UnpackWeights writes them: [matrix][column][depth].
int64_t PublicColumnBytes(const WeightsLayout& layout);
void UnpackWeights(const PackedWeights& weights, const KernelTable& kernels, std::byte* out);

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_PACKED_WEIGHTS_H_
