// Which types two operands are multiplied in. docs/python.md states the rule.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_PROMOTION_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_PROMOTION_H_

#include "python/core/arrays/array.h"
#include "python/core/weights.h"

namespace innertile::python {

struct Types {
  innertile_type a;
  innertile_type b;
  innertile_type sums;
};

Types Promote(const Array& a, const Array& b);
// Packed weights keep their type, so only `a` can give way.
Types Promote(const Array& a, const char* name, const Weights& weights);

bool IsFloat(const PyArray_Descr* dtype);
bool IsComplex(innertile_type type);
bool SumsInF32(innertile_type type);
// Those types, and the one that only b, k and v may have.
bool WidensToF32(innertile_type type);

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_PROMOTION_H_
