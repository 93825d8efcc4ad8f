// Checks the caller's problem, and makes a prepared one from it. Everything but the addresses is
// checked once; the addresses are checked at each call.
#ifndef INNERTILE_API_CHECKED_PROBLEM_H_
#define INNERTILE_API_CHECKED_PROBLEM_H_

#include <cstdint>
#include <string_view>

#include "api/footprint.h"
#include "innertile/innertile.h"
#include "runtime/matmul/product_job.h"

namespace innertile {

struct CheckedProblem {
  bool changes_nothing;  // then it has no plans
  Footprint a;           // empty if it is not read
  Footprint b;           // or the weights
  Footprint c;
  Footprint column_values;  // of the scale, or of the bias
  bool has_matrices;
  ForMatrixSteps<Footprint> matrices;
  ForMatrixSteps<bool> lies_as_c;  // with C's address, such a matrix is C itself
  PreparedProblem prepared;
};

void CheckProblem(const innertile_problem& problem, CheckedProblem& checked);

// `problem` gives the addresses, and may differ in them from the one that was checked.
Call CheckCall(const CheckedProblem& checked, const innertile_problem& problem, const int32_t* ids);

// Fails, naming it, if memory that the caller lends for writing holds part of an operand.
void RequireApart(const CheckedProblem& checked, const innertile_problem& problem,
                  const void* memory, int64_t bytes, std::string_view name);

}  // namespace innertile

#endif  // INNERTILE_API_CHECKED_PROBLEM_H_
