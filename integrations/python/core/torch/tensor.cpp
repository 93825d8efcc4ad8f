#include "python/core/torch/tensor.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "python/core/system.h"

namespace innertile::python {
namespace {

constexpr std::array<innertile_type, 4> kTypes = {INNERTILE_F32, INNERTILE_BF16, INNERTILE_F16,
                                                  INNERTILE_F64};

nb::handle Name(const char* text) { return PyUnicode_InternFromString(text); }

nb::handle FromTorch(const char* name) {
  // Importing may release the GIL, which would deadlock with the guard of a static variable.
  const nb::handle torch = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  if (!torch) Raise(PyExc_RuntimeError, "PyTorch has not been imported");
  return nb::getattr(torch, name).release();
}

// Fills in a description that borrows from the tensor, or sets a Python error and returns -1.
using Describe = int (*)(void* tensor, nb::dlpack::dltensor* description);

Describe FindDescribe() {
  // The start of DLPackExchangeAPI, in DLPack 1.
  struct Table {
    uint32_t major_version;
    uint32_t minor_version;
    std::array<void*, 4> unused;
    Describe describe;
  };
  constexpr const char* kName = "dlpack_exchange_api";
  const nb::object capsule =
      nb::getattr(FromTorch("Tensor"), "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  const auto* table = static_cast<const Table*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  return table->major_version == 1 ? table->describe : nullptr;
}

// Looked up once, and never released.
struct Known {
  std::array<nb::handle, kTypes.size()> dtypes = {FromTorch("float32"), FromTorch("bfloat16"),
                                                  FromTorch("float16"), FromTorch("float64")};
  Describe describe = FindDescribe();
  nb::handle boolean = FromTorch("bool");
  nb::handle strided = FromTorch("strided");
  nb::handle data_ptr = Name("data_ptr");
  nb::handle dtype = Name("dtype");
  nb::handle is_contiguous = Name("is_contiguous");
  nb::handle is_cpu = Name("is_cpu");
  nb::handle is_neg = Name("is_neg");
  nb::handle layout = Name("layout");
  nb::handle new_empty = Name("new_empty");
  nb::handle shape = Name("shape");
  nb::handle stride = Name("stride");
};

const Known& Torch() {
  static const Known kKnown;
  return kKnown;
}

nb::object Call(nb::handle tensor, nb::handle method) { return tensor.attr(method)(); }

TorchTensor::Sizes ToSizes(const nb::object& values) {
  const auto tuple = nb::borrow<nb::tuple>(values);
  TorchTensor::Sizes sizes;
  sizes.reserve(tuple.size());
  for (const nb::handle size : tuple) sizes.push_back(nb::cast<npy_intp>(size));
  return sizes;
}

// NumPy asks for huge pages from the same size.
constexpr uintptr_t kLeastBytesOfLargeResult = 4 << 20;

}  // namespace

TorchTensor::TorchTensor(nb::handle tensor, const char* name) : object_(nb::borrow(tensor)) {
  // A negated view holds the opposite of its values.
  if (Call(tensor, Torch().is_neg).is(Py_True)) object_ = tensor.attr("resolve_neg")();
  if (!ReadByDlpack()) ReadByAttributes(name);
}

TorchTensor::TorchTensor(nb::object tensor) : object_(std::move(tensor)) {
  if (!ReadByDlpack()) ReadByAttributes("a new tensor");
}

bool TorchTensor::ReadByDlpack() {
  using Code = nb::dlpack::dtype_code;
  nb::dlpack::dltensor tensor;
  if (Torch().describe == nullptr || Torch().describe(object_.ptr(), &tensor) != 0) {
    PyErr_Clear();
    return false;
  }
  if (tensor.device.device_type != nb::device::cpu::value) return false;
  const auto is = [&](Code code, int bits) {
    return static_cast<Code>(tensor.dtype.code) == code && tensor.dtype.bits == bits;
  };
  type_ = is(Code::Float, 32)    ? INNERTILE_F32
          : is(Code::Bfloat, 16) ? INNERTILE_BF16
          : is(Code::Float, 16)  ? INNERTILE_F16
          : is(Code::Float, 64)  ? INNERTILE_F64
                                 : 0;
  shape_.assign(tensor.shape, tensor.shape + tensor.ndim);
  data_ = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  int64_t values = 1;
  for (int axis = tensor.ndim - 1; axis >= 0; values *= shape_[axis--]) {
    if (shape_[axis] != 1 && tensor.strides[axis] != values) is_contiguous_ = false;
  }
  is_contiguous_ |= values == 0;
  return true;
}

void TorchTensor::ReadByAttributes(const char* name) {
  const Known& torch = Torch();
  if (!nb::getattr(object_, torch.is_cpu).is(Py_True) ||
      !nb::getattr(object_, torch.layout).is(torch.strided)) {
    Raise(PyExc_ValueError, "{} must be a dense tensor on the CPU", name);
  }
  const nb::object own = dtype();
  for (size_t i = 0; i < kTypes.size(); ++i) {
    if (own.is(torch.dtypes[i])) type_ = kTypes[i];
  }
  shape_ = ToSizes(nb::getattr(object_, torch.shape));
  data_ = reinterpret_cast<void*>(nb::cast<uintptr_t>(Call(object_, torch.data_ptr)));
  is_contiguous_ = Call(object_, torch.is_contiguous).is(Py_True);
}

nb::object TorchTensor::dtype() const { return nb::getattr(object_, Torch().dtype); }

TorchTensor::Sizes TorchTensor::strides() const { return ToSizes(Call(object_, Torch().stride)); }

bool TorchTensor::IsBoolean() const { return dtype().is(Torch().boolean); }

TorchTensor TorchTensor::Reshaped(Shape shape) const {
  return TorchTensor(object_.attr("reshape")(ToTuple(shape)));
}

TorchTensor TorchTensor::Contiguous() const {
  return IsContiguous() ? *this : TorchTensor(object_.attr("contiguous")());
}

TorchTensor TorchTensor::ContiguousAs(innertile_type wanted) const {
  if (type() == wanted) return Contiguous();
  const nb::handle dtype = Torch().dtypes[std::ranges::find(kTypes, wanted) - kTypes.begin()];
  return TorchTensor(object_.attr("to")(dtype)).Contiguous();
}

TorchTensor TorchTensor::NewEmpty(const Sizes& shape) const {
  const uintptr_t values = std::reduce(shape.begin(), shape.end(), npy_intp{1}, std::multiplies());
  // PyTorch parses separate sizes in two thirds of the instructions that a tuple of them takes.
  const nb::object method = nb::getattr(object_, Torch().new_empty);
  PyObject* tensor = PyObject_Call(method.ptr(), ToTuple(shape).ptr(), nullptr);
  if (tensor == nullptr) nb::raise_python_error();
  TorchTensor result(nb::steal(tensor));
  if (values * sizeof(float) >= kLeastBytesOfLargeResult) {
    AdviseOfLargeResult(result.data(), values * innertile_type_block_bytes(type()));
  }
  return result;
}

}  // namespace innertile::python
