// A linear layer on PyTorch's own OpenMP threads. Tensors come as addresses, which the Python side
// has checked: that is several microseconds quicker than DLPack.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_LINEAR_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_LINEAR_H_

#include <array>
#include <cstdint>
#include <memory>

#include "weights.h"

namespace innertile::python {

class TorchLinear {
 public:
  // With no GOMP_parallel, Innertile's pool serves.
  TorchLinear(const Weights& weights, uintptr_t gomp_parallel)
      : weights_(weights), gomp_parallel_(gomp_parallel) {}

  // y is contiguous, and has x's type.
  void Run(uintptr_t x, const char* type, int64_t rows, int64_t row_stride, int64_t column_stride,
           uintptr_t bias, uintptr_t y, int32_t threads);

 private:
  struct Plan;
  using Key = std::array<int64_t, 6>;

  const Weights& weights_;
  uintptr_t gomp_parallel_;
  // The latest call's. The GIL guards these.
  Key key_ = {};
  std::shared_ptr<Plan> plan_;
};

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_LINEAR_H_
