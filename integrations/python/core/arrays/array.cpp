#define INNERTILE_DEFINE_NUMPY_API
#include "python/core/arrays/array.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <bit>
#include <string>
#include <vector>

namespace innertile::python {
namespace {

std::array<PyArray_Descr*, INNERTILE_C128 + 1> dtypes;

PyArray_Descr* NewReference(PyArray_Descr* dtype) {
  Py_INCREF(reinterpret_cast<PyObject*>(dtype));
  return dtype;
}

PyArray_Descr* NewDtype(nb::handle description) {
  PyArray_Descr* dtype = nullptr;
  if (PyArray_DescrConverter(description.ptr(), &dtype) == 0) throw nb::python_error();
  return dtype;
}

// The name that NumPy has for it, or an empty one.
std::string DtypeName(nb::dlpack::dtype dtype) {
  using enum nb::dlpack::dtype_code;
  const std::string bits = std::to_string(dtype.bits);
  if (dtype.lanes != 1 || dtype.bits < 8) return "";
  switch (static_cast<nb::dlpack::dtype_code>(dtype.code)) {
    case Int:
      return "int" + bits;
    case UInt:
      return "uint" + bits;
    case Float:
      return "float" + bits;
    case Bfloat:
      return "bfloat" + bits;
    case Float8_E4M3FN:
      return "float8_e4m3fn";
    case Complex:
      return dtype.bits >= 64 ? "complex" + bits : "";
    case Bool:
      return "bool";
    default:
      return "";
  }
}

// The start of DLManagedTensorVersioned, which every version of DLPack keeps.
struct DlpackHeader {
  uint32_t major_version;
  uint32_t minor_version;
  void* context;
  void* deleter;
  uint64_t flags;
};

constexpr uint64_t kDlpackIsCopy = 2;

// None if the producer refuses.
nb::object ExportCapsule(nb::handle tensor) {
  for (const bool versioned : {true, false}) {
    try {
      const auto method = tensor.attr("__dlpack__");
      return versioned ? method(nb::arg("max_version") = nb::make_tuple(1, 0)) : method();
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) throw;
    }
  }
  return nb::none();
}

// nanobind looks neither at the version, nor at whether writes would reach the producer's tensor.
DlpackHeader HeaderOf(nb::handle capsule) {
  constexpr const char* kName = "dltensor_versioned";
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return {};
  return *static_cast<const DlpackHeader*>(PyCapsule_GetPointer(capsule.ptr(), kName));
}

struct Bounds {
  intptr_t first;
  intptr_t end;
};

Bounds BoundsOf(const Array& array) {
  const auto start = reinterpret_cast<intptr_t>(array.data());
  Bounds bounds = {start, start + PyArray_ITEMSIZE(array.get())};
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (array.size(axis) == 0) return {0, 0};
    const intptr_t reach = (array.size(axis) - 1) * PyArray_STRIDE(array.get(), axis);
    (reach < 0 ? bounds.first : bounds.end) += reach;
  }
  return bounds;
}

}  // namespace

void ImportNumpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  dtypes[INNERTILE_F32] = PyArray_DescrFromType(NPY_FLOAT32);
  dtypes[INNERTILE_F64] = PyArray_DescrFromType(NPY_FLOAT64);
  dtypes[INNERTILE_F16] = PyArray_DescrFromType(NPY_FLOAT16);
  dtypes[INNERTILE_BF16] = NewDtype(nb::module_::import_("ml_dtypes").attr("bfloat16"));
  dtypes[INNERTILE_F8_E4M3] = NewDtype(nb::module_::import_("ml_dtypes").attr("float8_e4m3fn"));
  dtypes[INNERTILE_I8] = PyArray_DescrFromType(NPY_INT8);
  dtypes[INNERTILE_U8] = PyArray_DescrFromType(NPY_UINT8);
  dtypes[INNERTILE_I16] = PyArray_DescrFromType(NPY_INT16);
  dtypes[INNERTILE_I32] = PyArray_DescrFromType(NPY_INT32);
  dtypes[INNERTILE_C64] = PyArray_DescrFromType(NPY_COMPLEX64);
  dtypes[INNERTILE_C128] = PyArray_DescrFromType(NPY_COMPLEX128);
}

bool AreOneType(const PyArray_Descr* first, const PyArray_Descr* second) {
  // On Windows NumPy has second numbers for some types: `int` for int32, which is a `long` there,
  // and `long double` for float64.
  const auto number = [](const PyArray_Descr* dtype) -> int {
    constexpr bool kIsDouble = NPY_SIZEOF_LONGDOUBLE == NPY_SIZEOF_DOUBLE;
    if (kIsDouble && dtype->type_num == NPY_LONGDOUBLE) return NPY_DOUBLE;
    if (kIsDouble && dtype->type_num == NPY_CLONGDOUBLE) return NPY_CDOUBLE;
    return dtype->type_num == NPY_INT ? NPY_INT32 : dtype->type_num;
  };
  return number(first) == number(second);
}

innertile_type TypeOf(const PyArray_Descr* dtype) {
  for (innertile_type type = INNERTILE_F32; type <= INNERTILE_C128; ++type) {
    if (AreOneType(dtypes[type], dtype)) return type;
  }
  return 0;
}

PyArray_Descr* DtypeOf(innertile_type type) { return dtypes.at(type); }

nb::handle Handle(PyArray_Descr* dtype) { return reinterpret_cast<PyObject*>(dtype); }

nb::tuple ToTuple(Shape shape) {
  nb::list sizes;
  for (const npy_intp size : shape) sizes.append(size);
  return nb::tuple(sizes);
}

Array::Array(nb::handle value, const char* name) {
  if (PyArray_CheckExact(value.ptr())) {
    object_ = nb::borrow(value);
  } else if (PyArray_Check(value.ptr())) {
    if (nb::hasattr(value, "mask")) {
      Raise(PyExc_TypeError, "{0} is a masked array; use {0}.filled(0)", name);
    }
    object_ = nb::borrow(value);
  } else if (nb::hasattr(value, "__dlpack__")) {
    *this = FromDlpack(value, name);
  } else {
    try {
      *this = Own(PyArray_FROM_O(value.ptr()));
    } catch (nb::python_error& error) {
      nb::raise_from(error, PyExc_TypeError, "%s cannot be read as an array", name);
    }
  }
}

Array::Array(Shape shape, innertile_type type)
    : Array(Own(PyArray_NewFromDescr(&PyArray_Type, NewReference(DtypeOf(type)),
                                     static_cast<int>(shape.size()), shape.data(), nullptr, nullptr,
                                     0, nullptr))) {}

Array Array::Own(PyObject* created) {
  if (created == nullptr) throw nb::python_error();
  Array array;
  array.object_ = nb::steal(created);
  return array;
}

// np.from_dlpack would do, but for bfloat16.
Array Array::FromDlpack(nb::handle tensor, const char* name) {
  if (nb::getattr(tensor, "requires_grad", nb::none()).is(Py_True)) {
    Raise(PyExc_TypeError, "{0} requires a gradient, which Innertile lacks; use {0}.detach()",
          name);
  }
  // PyTorch may negate or conjugate a view by a flag that DLPack cannot carry.
  if (nb::hasattr(tensor, "is_neg") && tensor.attr("is_neg")().is(Py_True)) {
    Raise(PyExc_TypeError, "{0} is a negated view; use {0}.resolve_neg()", name);
  }
  if (nb::hasattr(tensor, "is_conj") && tensor.attr("is_conj")().is(Py_True)) {
    Raise(PyExc_TypeError, "{0} is a conjugated view; use {0}.resolve_conj()", name);
  }
  const nb::object capsule = ExportCapsule(tensor);
  const DlpackHeader header = HeaderOf(capsule);
  if (header.major_version > 1) {
    Raise(PyExc_TypeError, "{} uses DLPack {}, but Innertile reads version 1", name,
          header.major_version);
  }
  using View = nb::ndarray<nb::ro, nb::device::cpu>;
  View view;
  nb::ndarray<nb::device::cpu> writable;
  if ((header.flags & kDlpackIsCopy) == 0 && nb::try_cast(capsule, writable, false)) {
    view = View(writable);
  } else if (!nb::try_cast(capsule, view, false) || !view.is_valid()) {
    Raise(PyExc_TypeError, "{} must be a dense tensor in the CPU's memory", name);
  }
  const std::string dtype = DtypeName(view.dtype());
  if (dtype.empty()) Raise(PyExc_TypeError, "{} has a dtype that cannot be multiplied", name);
  std::vector<npy_intp> strides(view.stride_ptr(), view.stride_ptr() + view.ndim());
  for (npy_intp& stride : strides) stride *= static_cast<npy_intp>(view.itemsize());
  Array array = Own(PyArray_NewFromDescr(
      &PyArray_Type, NewDtype(nb::str(dtype.c_str())), static_cast<int>(view.ndim()),
      view.shape_ptr(), strides.data(), const_cast<void*>(view.data()),
      writable.is_valid() && view.data() != nullptr ? NPY_ARRAY_WRITEABLE : 0, nullptr));
  nb::capsule owner(new View(view), [](void* held) noexcept { delete static_cast<View*>(held); });
  if (PyArray_SetBaseObject(array.get(), owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

int64_t Array::stride(int axis) const {
  const auto item_bytes = static_cast<uint64_t>(PyArray_ITEMSIZE(get()));
  return PyArray_STRIDE(get(), axis < 0 ? axis + rank() : axis) >> std::countr_zero(item_bytes);
}

bool Array::ServesAs(innertile_type wanted) const {
  if (!AreOneType(dtype(), DtypeOf(wanted)) || PyArray_ISBYTESWAPPED(get())) return false;
  npy_intp stride_bits = 0;
  for (int axis = 0; axis < rank(); ++axis) stride_bits |= PyArray_STRIDE(get(), axis);
  return (stride_bits & (PyArray_ITEMSIZE(get()) - 1)) == 0;
}

Array Array::As(innertile_type wanted) const {
  if (ServesAs(wanted)) return *this;
  const Array copy(shape(), wanted);
  copy.CopyFrom(*this);
  return copy;
}

Array Array::ContiguousAs(PyArray_Descr* wanted) const {
  return Own(
      PyArray_FromArray(get(), NewReference(wanted), NPY_ARRAY_CARRAY_RO | NPY_ARRAY_FORCECAST));
}

bool Array::MayOverlap(const Array& other) const {
  if (!other) return false;
  const Bounds mine = BoundsOf(*this);
  const Bounds theirs = BoundsOf(other);
  return mine.first < theirs.end && theirs.first < mine.end;
}

void Array::CopyFrom(const Array& source) const {
  if (PyArray_CopyInto(get(), source.get()) < 0) throw nb::python_error();
}

}  // namespace innertile::python
