// From NumPy's shapes to the C interface's problems.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_PRODUCTS_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_PRODUCTS_H_

#include "python/core/arrays/result.h"

namespace innertile::python {

// With `explain`, gives the plan in place of the product.
nb::object Matmul(nb::handle a, nb::handle b, const Options& options, bool explain);
nb::object MatmulId(nb::handle x, nb::handle w, nb::handle ids, const Options& options);

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_PRODUCTS_H_
