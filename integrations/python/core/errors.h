// Python's exceptions, with messages built from their parts.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_ERRORS_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_ERRORS_H_

#include <innertile/innertile.h>
#include <nanobind/nanobind.h>

#include <utility>

namespace innertile::python {

namespace nb = nanobind;

// `format` is as for Python's str.format.
template <typename... Parts>
[[noreturn, gnu::cold]] void Raise(PyObject* type, const char* format, Parts&&... parts) {
  PyErr_SetObject(type, nb::str(format).format(std::forward<Parts>(parts)...).ptr());
  throw nb::python_error();
}

inline void Check(innertile_status status) {
  if (status == INNERTILE_OK) return;
  Raise(status == INNERTILE_INVALID_ARGUMENT ? PyExc_ValueError
        : status == INNERTILE_OUT_OF_MEMORY  ? PyExc_MemoryError
                                             : PyExc_RuntimeError,
        "{}", innertile_last_error());
}

// Runs a call of the C interface while other Python threads go on.
template <typename Call>
void CheckWithoutGil(const Call& call) {
  Check([&] {
    const nb::gil_scoped_release release;
    return call();
  }());
}

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_ERRORS_H_
