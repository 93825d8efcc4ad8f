// A layer's products on PyTorch's own threads. Tensors come as addresses, which the Python side has
// checked: that is several microseconds quicker than DLPack. An address of 0 means none. Every y is
// contiguous, and has x's type.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_LINEAR_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_LINEAR_H_

#include <array>
#include <cstdint>
#include <memory>

#include "weights.h"

namespace innertile::python {

class TorchLinear {
 public:
  TorchLinear(const Weights& weights, uintptr_t gomp_parallel)
      : weights_(weights), gomp_parallel_(gomp_parallel) {}

  // x is [rows, K]. `cache` has CacheSize() bytes. Unless `is_cached`, this call fills it.
  void Run(uintptr_t x, innertile_type type, int64_t rows, int64_t row_stride,
           int64_t column_stride, uintptr_t bias, uintptr_t y, int32_t threads,
           innertile_activation activation, uintptr_t cache, bool is_cached);

  // Channels first: x is a contiguous [images, K, pixels], and y is [images, N, pixels].
  void RunImages(uintptr_t x, innertile_type type, int64_t images, int64_t pixels, uintptr_t bias,
                 uintptr_t y, int32_t threads) const;

  // x is [tokens, slots, K], ids is int64 [tokens, used], and bias is [experts, N], all contiguous.
  void RunExperts(uintptr_t x, innertile_type type, int64_t tokens, int64_t slots, uintptr_t ids,
                  int64_t used, uintptr_t bias, uintptr_t y, int32_t threads) const;

  // The room for x's quantized form, which layers with one input can share.
  size_t CacheSize(innertile_type type, int64_t rows) const;

 private:
  struct Plan;
  using Key = std::array<int64_t, 8>;

  // Contiguous rows, on no threads yet.
  innertile_problem Problem(uintptr_t x, innertile_type type, int64_t rows, uintptr_t bias,
                            uintptr_t y) const;

  const Weights& weights_;
  uintptr_t gomp_parallel_;
  // The latest Run's. The GIL guards these.
  Key key_ = {};
  std::shared_ptr<Plan> plan_;
};

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_LINEAR_H_
