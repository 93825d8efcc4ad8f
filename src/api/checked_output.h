// Checks the fields of a problem that say which part of C is wanted, and by which steps.
#ifndef INNERTILE_API_CHECKED_OUTPUT_H_
#define INNERTILE_API_CHECKED_OUTPUT_H_

#include "innertile/innertile.h"
#include "plan/problem.h"

namespace innertile {

// Where the public structs have each of kMatrixSteps.
struct MatrixFields {
  innertile_input innertile_problem::* matrix;
  int64_t innertile_routing::* slot_stride;
  const char* slot_stride_name;
};
inline constexpr ForMatrixSteps<MatrixFields> kMatrixFields = {{
    {&innertile_problem::gate, &innertile_routing::gate_slot_stride, "gate_slot_stride"},
    {&innertile_problem::residual, &innertile_routing::residual_slot_stride,
     "residual_slot_stride"},
}};

inline const innertile_input& MatrixOf(const innertile_problem& problem, size_t step) {
  return problem.*kMatrixFields[step].matrix;
}

inline bool HasMatrices(const innertile_problem& problem) {
  uintptr_t addresses = 0;
  for (const MatrixFields& fields : kMatrixFields) {
    addresses |= reinterpret_cast<uintptr_t>((problem.*fields.matrix).data);
  }
  return addresses != 0;
}

// Sets the triangle and the steps of `planned`, which already has its sizes and types.
void CheckOutput(const innertile_problem& problem, Problem& planned);

}  // namespace innertile

#endif  // INNERTILE_API_CHECKED_OUTPUT_H_
