#include "torch_tensor.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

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

// Looked up once, and never released.
struct Known {
  std::array<nb::handle, kTypes.size()> dtypes = {FromTorch("float32"), FromTorch("bfloat16"),
                                                  FromTorch("float16"), FromTorch("float64")};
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

// malloc maps a large result afresh each time, and its page faults can take a third as long as the
// product. Huge pages fault 512 times less often. NumPy asks for them from the same size.
constexpr uintptr_t kHugePage = 2 << 20;
constexpr uintptr_t kLeastBytesForHugePages = 2 * kHugePage;

void AskForHugePages(void* data, uintptr_t bytes) {
  const auto start = reinterpret_cast<uintptr_t>(data);
  const uintptr_t first = (start + kHugePage - 1) / kHugePage * kHugePage;
  const uintptr_t end = (start + bytes) / kHugePage * kHugePage;
  madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
}

}  // namespace

TorchTensor::TorchTensor(nb::handle tensor, const char* name) : object_(nb::borrow(tensor)) {
  const Known& torch = Torch();
  if (!nb::getattr(tensor, torch.is_cpu).is(Py_True) ||
      !nb::getattr(tensor, torch.layout).is(torch.strided)) {
    Raise(PyExc_ValueError, "{} must be a dense tensor on the CPU", name);
  }
  // A negated view holds the opposite of its values.
  if (Call(tensor, torch.is_neg).is(Py_True)) object_ = tensor.attr("resolve_neg")();
  shape_ = ToSizes(nb::getattr(tensor, torch.shape));
}

nb::object TorchTensor::dtype() const { return nb::getattr(object_, Torch().dtype); }

innertile_type TorchTensor::type() const {
  const nb::object own = dtype();
  for (size_t i = 0; i < kTypes.size(); ++i) {
    if (own.is(Torch().dtypes[i])) return kTypes[i];
  }
  return 0;
}

TorchTensor::Sizes TorchTensor::strides() const { return ToSizes(Call(object_, Torch().stride)); }

void* TorchTensor::data() const {
  return reinterpret_cast<void*>(nb::cast<uintptr_t>(Call(object_, Torch().data_ptr)));
}

bool TorchTensor::IsBoolean() const { return dtype().is(Torch().boolean); }

bool TorchTensor::IsContiguous() const { return Call(object_, Torch().is_contiguous).is(Py_True); }

TorchTensor TorchTensor::Reshaped(Shape shape) const {
  return {object_.attr("reshape")(ToTuple(shape)), Sizes(shape.begin(), shape.end())};
}

TorchTensor TorchTensor::Contiguous() const {
  return IsContiguous() ? *this : TorchTensor(object_.attr("contiguous")(), shape_);
}

TorchTensor TorchTensor::ContiguousAs(innertile_type wanted) const {
  if (type() == wanted) return Contiguous();
  const nb::handle dtype = Torch().dtypes[std::ranges::find(kTypes, wanted) - kTypes.begin()];
  return TorchTensor(object_.attr("to")(dtype), shape_).Contiguous();
}

TorchTensor TorchTensor::NewEmpty(Sizes shape) const {
  const uintptr_t values = std::reduce(shape.begin(), shape.end(), npy_intp{1}, std::multiplies());
  // PyTorch parses separate sizes in two thirds of the instructions that a tuple of them takes.
  const nb::object tensor = object_.attr(Torch().new_empty)(*ToTuple(shape));
  TorchTensor result(tensor, std::move(shape));
  if (values * sizeof(float) >= kLeastBytesForHugePages) {
    AskForHugePages(result.data(), values * innertile_type_block_bytes(type()));
  }
  return result;
}

}  // namespace innertile::python
