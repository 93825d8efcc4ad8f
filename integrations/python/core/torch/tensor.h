// A PyTorch tensor, read through DLPack's table of C functions, or in releases that lack it,
// through its Python attributes. Neither needs PyTorch's headers, and both are quicker than
// `__dlpack__`.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_TENSOR_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_TENSOR_H_

#include <cstdint>
#include <vector>

#include "python/core/arrays/array.h"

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
  innertile_type type() const { return type_; }
  Sizes strides() const;
  void* data() const { return data_; }
  bool IsBoolean() const;
  bool IsContiguous() const { return is_contiguous_; }

  // Each of these is this tensor if that serves, and otherwise a copy.
  TorchTensor Reshaped(Shape shape) const;
  TorchTensor Contiguous() const;
  TorchTensor ContiguousAs(innertile_type wanted) const;

  // A contiguous tensor of this one's dtype, for a result.
  TorchTensor NewEmpty(const Sizes& shape) const;

 private:
  // For a tensor that PyTorch has just made, which is no negated view.
  explicit TorchTensor(nb::object tensor);

  bool ReadByDlpack();
  void ReadByAttributes(const char* name);

  nb::object object_;
  Sizes shape_;
  void* data_ = nullptr;
  innertile_type type_ = 0;
  bool is_contiguous_ = true;
};

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_TORCH_TENSOR_H_
