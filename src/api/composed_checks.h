// The fields of a problem that make it a composed product: complex types, and a triangle.
#ifndef INNERTILE_API_COMPOSED_CHECKS_H_
#define INNERTILE_API_COMPOSED_CHECKS_H_

#include "innertile/innertile.h"
#include "plan/problem.h"

namespace innertile {

// Checks those fields against the others, and sets them in `planned`, which has its types.
void CheckComposition(const innertile_problem& problem, Problem& planned);

}  // namespace innertile

#endif  // INNERTILE_API_COMPOSED_CHECKS_H_
