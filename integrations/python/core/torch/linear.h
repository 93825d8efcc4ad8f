// A layer's products on PyTorch tensors, and on PyTorch's own threads. Every result is contiguous,
// and has x's dtype. A bias may be None.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_LINEAR_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_LINEAR_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "python/core/torch/tensor.h"
#include "python/core/weights.h"

namespace innertile::python {

// An input's 8-bit form, for the next layer that takes the same tensor unchanged.
struct SharedInput {
  nb::object x;
  innertile_type weights_type = 0;
  std::unique_ptr<std::byte[]> cache;
  size_t cache_size = 0;
};

class TorchLinear {
 public:
  // `team_entry` is as for TorchThreads.
  TorchLinear(const Weights& weights, uintptr_t team_entry)
      : weights_(weights), team_entry_(team_entry) {}

  // [..., K] to [..., N]. `shared` may be null.
  nb::object Multiply(nb::handle x, nb::handle bias, innertile_activation activation,
                      SharedInput* shared, int32_t threads);

  // [images, K, pixels] to [images, N, pixels].
  nb::object MultiplyImages(nb::handle x, nb::handle bias, int32_t threads) const;

  // [tokens, K] or [tokens, used, K] to [tokens, used, N]. `ids` is int64, [tokens, used], and the
  // bias has a row for each expert.
  nb::object MultiplyExperts(nb::handle x, nb::handle ids, nb::handle bias, int32_t threads) const;

 private:
  struct Plan;
  using Key = std::array<int64_t, 8>;

  // Checks x, whose features lie along `axis`, and describes `rows` contiguous rows of it.
  innertile_problem Describe(const TorchTensor& x, size_t axis, int64_t rows) const;
  // The result holds the memory that the problem points to.
  std::optional<TorchTensor> SetBias(nb::handle bias, innertile_problem& problem) const;
  void SetCache(nb::handle x, SharedInput& shared, innertile_problem& problem) const;

  const Weights& weights_;
  uintptr_t team_entry_;
  // The latest Multiply's. The GIL guards these.
  Key key_ = {};
  std::shared_ptr<Plan> plan_;
};

// Adds the classes above.
void DefineTorchLinear(nb::module_& module);

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_LINEAR_H_
