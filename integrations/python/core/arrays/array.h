// Every operand becomes a NumPy array, without a copy if it can. NumPy's C interface reads one in
// nanoseconds and knows bfloat16, neither of which holds for the buffer protocol.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_ARRAY_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_ARRAY_H_

#include <cstdint>
#include <span>

#include "python/core/errors.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL innertile_numpy_api
#ifndef INNERTILE_DEFINE_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

namespace innertile::python {

using Shape = std::span<const npy_intp>;

void ImportNumpy();

// Byte order does not count.
bool AreOneType(const PyArray_Descr* first, const PyArray_Descr* second);

// 0 for a dtype that Innertile lacks.
innertile_type TypeOf(const PyArray_Descr* dtype);
PyArray_Descr* DtypeOf(innertile_type type);
nb::handle Handle(PyArray_Descr* dtype);
nb::tuple ToTuple(Shape shape);

class Array {
 public:
  Array() = default;
  // Takes a NumPy array, a DLPack tensor or a nested sequence. `name` is for errors.
  Array(nb::handle value, const char* name);
  Array(Shape shape, innertile_type type);

  explicit operator bool() const { return object_.is_valid(); }
  const nb::object& object() const { return object_; }
  PyArrayObject* get() const { return reinterpret_cast<PyArrayObject*>(object_.ptr()); }
  PyArray_Descr* dtype() const { return PyArray_DESCR(get()); }
  innertile_type type() const { return TypeOf(dtype()); }
  void* data() const { return PyArray_DATA(get()); }
  int rank() const { return PyArray_NDIM(get()); }
  Shape shape() const { return {PyArray_DIMS(get()), static_cast<size_t>(rank())}; }
  // A negative axis counts from the end.
  int64_t size(int axis) const { return PyArray_DIM(get(), axis < 0 ? axis + rank() : axis); }
  int64_t stride(int axis) const;

  // Whether the C interface can address it as it lies, as elements of this type.
  bool ServesAs(innertile_type wanted) const;
  // This array if it serves, or else a converted copy.
  Array As(innertile_type wanted) const;
  Array ContiguousAs(PyArray_Descr* wanted) const;
  bool MayOverlap(const Array& other) const;
  void CopyFrom(const Array& source) const;

 private:
  static Array Own(PyObject* created);
  static Array FromDlpack(nb::handle tensor, const char* name);

  nb::object object_;
};

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_ARRAY_H_
