#include "python/core/arrays/promotion.h"

namespace innertile::python {
namespace {

// The narrowest type that holds the values. Integers that outgrow i16 come out as i32.
innertile_type Narrowest(const Array& array, const char* name) {
  if (const innertile_type type = array.type()) return type;
  if (PyArray_ISBOOL(array.get())) return INNERTILE_I8;
  if (PyArray_ISINTEGER(array.get())) return INNERTILE_I32;
  Raise(PyExc_TypeError, "{} has dtype {}, which cannot be multiplied", name,
        Handle(array.dtype()));
}

bool IsInteger(innertile_type type) { return type != INNERTILE_F64 && !WidensToF32(type); }
bool IsByte(innertile_type type) { return type == INNERTILE_I8 || type == INNERTILE_U8; }
bool NeedsF64(innertile_type type) {
  return type == INNERTILE_F64 || type == INNERTILE_I32 || type == INNERTILE_C128;
}
innertile_type AsFloat(innertile_type type) { return SumsInF32(type) ? type : INNERTILE_F32; }

}  // namespace

bool IsComplex(innertile_type type) { return type == INNERTILE_C64 || type == INNERTILE_C128; }

bool SumsInF32(innertile_type type) {
  return type == INNERTILE_F32 || type == INNERTILE_F16 || type == INNERTILE_BF16;
}

bool WidensToF32(innertile_type type) { return SumsInF32(type) || type == INNERTILE_F8_E4M3; }

bool IsFloat(const PyArray_Descr* dtype) {
  return PyTypeNum_ISFLOAT(dtype->type_num) || TypeOf(dtype) == INNERTILE_BF16;
}

Types Promote(const Array& a, const Array& b) {
  const innertile_type left = Narrowest(a, "a");
  const innertile_type right = Narrowest(b, "b");
  if (IsComplex(left) || IsComplex(right)) {
    const innertile_type type = NeedsF64(left) || NeedsF64(right) ? INNERTILE_C128 : INNERTILE_C64;
    return {type, type, type};
  }
  if (!IsInteger(left) || !IsInteger(right)) {
    if (NeedsF64(left) || NeedsF64(right)) return {INNERTILE_F64, INNERTILE_F64, INNERTILE_F64};
    return {AsFloat(left), WidensToF32(right) ? right : INNERTILE_F32, INNERTILE_F32};
  }
  if (IsByte(left) && right == INNERTILE_I8) return {left, right, INNERTILE_I32};
  if (left == INNERTILE_I32 || right == INNERTILE_I32) {
    Raise(PyExc_TypeError,
          "{} has dtype {}, but integer operands must fit int16; use astype(np.int16), or "
          "astype(np.float64)",
          left == INNERTILE_I32 ? "a" : "b", Handle((left == INNERTILE_I32 ? a : b).dtype()));
  }
  return {INNERTILE_I16, INNERTILE_I16, INNERTILE_I32};
}

Types Promote(const Array& a, const char* name, const Weights& weights) {
  const innertile_type left = Narrowest(a, name);
  const innertile_type right = weights.type();
  const char* advice = "float32";
  if (IsComplex(left)) {
    advice = "real numbers";
  } else if (right == INNERTILE_F64) {
    return {right, right, right};
  } else if (weights.IsQuantized() || WidensToF32(right)) {
    if (!NeedsF64(left)) return {AsFloat(left), right, INNERTILE_F32};
  } else if (right == INNERTILE_I8) {
    if (IsByte(left)) return {left, right, INNERTILE_I32};
    advice = "int8 or uint8 (or floats, if they are packed with a scale)";
  } else {
    if (IsByte(left) || left == INNERTILE_I16) return {right, right, INNERTILE_I32};
    advice = "int16";
  }
  Raise(PyExc_TypeError, "{} has dtype {}, but packed weights of {} take {}", name,
        Handle(a.dtype()), innertile_type_name(right), advice);
}

}  // namespace innertile::python
