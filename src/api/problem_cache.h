// Checking and planning take longer than a small product does, so each thread remembers the last
// few problems that it saw.
#ifndef INNERTILE_API_PROBLEM_CACHE_H_
#define INNERTILE_API_PROBLEM_CACHE_H_

#include "api/checked_problem.h"

namespace innertile {

// The result is null for problems with routing or many dimensions of batches. It is valid until
// this thread's next call.
const CheckedProblem* CheckThroughCache(const innertile_problem& problem);

}  // namespace innertile

#endif  // INNERTILE_API_PROBLEM_CACHE_H_
