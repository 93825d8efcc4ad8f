// Python's exceptions, with messages built from their parts.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_ERRORS_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_ERRORS_H_

#include <innertile/innertile.h>
#include <nanobind/nanobind.h>

#include <chrono>
#include <thread>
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

// Before 3.14, an interpreter that is exiting ends a daemon thread here by unwinding its stack,
// which would abort the process. The thread waits for the exit instead, as it does from 3.14 on.
inline void TakeGil(PyThreadState* thread) {
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

// Runs a call of the C interface, which never throws, while other Python threads go on.
template <typename Call>
void CheckWithoutGil(const Call& call) {
  PyThreadState* thread = PyEval_SaveThread();
  const innertile_status status = call();
  TakeGil(thread);
  Check(status);
}

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_ERRORS_H_
