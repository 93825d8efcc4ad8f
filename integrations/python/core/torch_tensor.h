// A PyTorch tensor, read through its Python attributes. That needs none of PyTorch's headers, so it
// suits any release, and it is several microseconds quicker than DLPack.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_TENSOR_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_TENSOR_H_

#include <cstdint>
#include <vector>

#include "arrays.h"

namespace innertile::python {

class TorchTensor {
 public:
  using Sizes = std::vector<npy_intp>;

  // Refuses what is not dense, or not on the CPU. `name` is for that error.
  TorchTensor(nb::handle tensor, const char* name);

  const nb::object& object() const { return object_; }
  const Sizes& shape() const { return shape_; }
  nb::object dtype() const;
  // 0 unless it is floating-point.
  innertile_type type() const;
  Sizes strides() const;
  void* data() const;
  bool IsBoolean() const;
  bool IsContiguous() const;

  // Each of these is this tensor if that serves, and otherwise a copy.
  TorchTensor Reshaped(Shape shape) const;
  TorchTensor Contiguous() const;
  TorchTensor ContiguousAs(innertile_type wanted) const;

  // A contiguous tensor of this one's dtype, for a result.
  TorchTensor NewEmpty(Sizes shape) const;

 private:
  TorchTensor(nb::object tensor, Sizes shape)
      : object_(std::move(tensor)), shape_(std::move(shape)) {}

  nb::object object_;
  Sizes shape_;
};

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_TENSOR_H_
