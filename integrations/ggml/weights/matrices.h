// The first source of a product as Innertile's weights.
#ifndef INNERTILE_INTEGRATIONS_GGML_WEIGHTS_MATRICES_H_
#define INNERTILE_INTEGRATIONS_GGML_WEIGHTS_MATRICES_H_

#include <memory>
#include <optional>

#include "ggml/abi/tensor.h"

namespace innertile::ggml {

// Evenly spaced matrices, among which are all of a tensor's. Steps are as Array::Steps() gives
// them.
struct Matrices {
  innertile_type type;
  const std::byte* data;
  int64_t k;
  int64_t n;
  int64_t count;
  int64_t row_step;
  int64_t matrix_step;

  bool operator==(const Matrices&) const = default;

  // How many matrices lie between two of `array` that are neighbours along an outer dimension.
  [[nodiscard]] int64_t Spacing(const Array& array, int dimension) const;
  [[nodiscard]] innertile_packing Packing() const;
};

// Empty where Innertile cannot multiply floats by them.
std::optional<Matrices> MatricesOf(const Array& array);

struct WeightsDeleter {
  void operator()(innertile_weights* weights) const { innertile_weights_free(weights); }
};
using OwnedWeights = std::unique_ptr<innertile_weights, WeightsDeleter>;

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_WEIGHTS_MATRICES_H_
