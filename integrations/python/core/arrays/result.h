// The output side of a product: its type, its epilogue, and the array that the kernels write. That
// is `out` itself, unless `out` overlaps an input or needs a cast.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_RESULT_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_RESULT_H_

#include <initializer_list>

#include "python/core/arrays/array.h"

namespace innertile::python {

// The keyword arguments, each of which may be None.
struct Options {
  nb::handle out;
  nb::handle out_dtype;
  nb::handle scale;
  nb::handle bias;
  nb::handle activation;
};

innertile_activation ParseActivation(nb::handle value);
// An array that shares the caller's memory, and may write to it.
Array Writable(nb::handle value, const char* name);

class Result {
 public:
  Result(const Options& options, innertile_type sums);

  // Null if the caller gave none.
  const Array& out() const { return out_; }

  // Sets c.type and the epilogue. With `experts` above 0, scale and bias may have a row for each;
  // the stride between those rows is returned.
  int64_t Describe(innertile_problem& problem, int64_t experts = 0);
  // The array to write. Call it after Describe.
  const Array& Prepare(Shape shape, std::initializer_list<const Array*> inputs);
  // What the caller gets, once that array is written.
  nb::object Finish() const;

 private:
  Array ColumnValues(nb::handle value, const char* name, int64_t n, int64_t experts) const;

  Options options_;
  Array out_;
  nb::object dtype_;  // null unless the caller chose it
  innertile_type written_type_;
  Array written_;
  Array scale_;
  Array bias_;
};

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_ARRAYS_RESULT_H_
