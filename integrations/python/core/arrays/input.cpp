#include "python/core/arrays/input.h"

#include <cmath>
#include <limits>

#include "python/core/arrays/promotion.h"
#include "python/core/weights.h"

namespace innertile::python {

Heads Input::View() const {
  if (!array) return {};
  Heads heads = {array.data(), type, {array.shape().begin(), array.shape().end()}, {}};
  for (int axis = 0; axis < array.rank(); ++axis) heads.strides.push_back(array.stride(axis));
  if (const int64_t values = innertile_type_block_values(type); values > 1) {
    heads.shape.back() = heads.shape.back() / innertile_type_block_bytes(type) * values;
  }
  return heads;
}

Input Floats(nb::handle value, const char* name, bool is_cache) {
  if (nb::isinstance<Weights>(value)) {
    Raise(PyExc_TypeError,
          "{} must be an array of floats; in attention, only k and v may be quantized", name);
  }
  const Array array(value, name);
  if (!(is_cache ? WidensToF32 : SumsInF32)(array.type())) {
    Raise(PyExc_TypeError, "{} has dtype {}, but must be float32, float16{}", name,
          Handle(array.dtype()), is_cache ? ", bfloat16 or float8_e4m3fn" : " or bfloat16");
  }
  return {array.As(array.type()), array.type()};
}

float Finite(nb::handle value, const char* name) {
  const double number = PyFloat_AsDouble(value.ptr());
  if (PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    Raise(PyExc_TypeError, "{} is {!r}, but must be a real number", name, value);
  }
  if (!(std::abs(number) <= std::numeric_limits<float>::max())) {
    Raise(PyExc_ValueError, "{} is {!r}, but must be finite as a float32", name, value);
  }
  return static_cast<float>(number);
}

}  // namespace innertile::python
