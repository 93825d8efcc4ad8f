#include "ggml/weights/matrices.h"

#include <numeric>

namespace innertile::ggml {
namespace {

int64_t OuterStep(const Array& array, int dimension) {
  return array.sizes[dimension] > 1 ? array.Steps()[dimension] : 0;
}

}  // namespace

int64_t Matrices::Spacing(const Array& array, int dimension) const {
  return matrix_step == 0 ? 0 : OuterStep(array, dimension) / matrix_step;
}

innertile_packing Matrices::Packing() const {
  innertile_packing packing = innertile_packing_init();
  packing.k = k;
  packing.n = n;
  packing.b = {.data = data, .type = type, .row_stride = 1, .column_stride = row_step};
  packing.matrices = count;
  packing.matrix_stride = matrix_step;
  return packing;
}

std::optional<Matrices> MatricesOf(const Array& array) {
  if (!array.IsRegular() || !(array.IsStoredFloat() || array.IsBlockFormat())) return std::nullopt;
  Matrices matrices = {.type = array.type,
                       .data = array.data,
                       .k = array.sizes[0],
                       .n = array.sizes[1],
                       .count = 1,
                       .row_step = array.Steps()[1],
                       .matrix_step = std::gcd(OuterStep(array, 2), OuterStep(array, 3))};
  for (const int outer : {2, 3}) {
    matrices.count += (array.sizes[outer] - 1) * matrices.Spacing(array, outer);
  }
  return matrices;
}

}  // namespace innertile::ggml
