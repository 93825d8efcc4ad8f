// A program limits its BLAS's threads, and knows nothing of Innertile. So the drop-in asks the
// libraries in the process how many threads they would have used.
#ifndef INNERTILE_INTEGRATIONS_BLAS_HOST_THREADS_H_
#define INNERTILE_INTEGRATIONS_BLAS_HOST_THREADS_H_

#include <innertile/innertile.h>

#include "lender.h"

namespace innertile::blas {

// This is innertile_matmul on as many threads as the program allows its BLAS: the lender's, if it
// has enough, and else the pool's.
innertile_status MatmulOnHostThreads(const innertile_problem& problem, const Lender& lender);

}  // namespace innertile::blas

#endif  // INNERTILE_INTEGRATIONS_BLAS_HOST_THREADS_H_
