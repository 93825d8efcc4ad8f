// The threads of the program's own BLAS. They spin for tens of milliseconds after each of its
// calls, so a second pool would get half a core where it counts on one: a NumPy loop of a product
// and a solve ran at 0.6 times its speed. So the drop-in borrows those threads where it can.
#ifndef INNERTILE_INTEGRATIONS_BLAS_LENDER_H_
#define INNERTILE_INTEGRATIONS_BLAS_LENDER_H_

#include <innertile/innertile.h>

#include <string>

#include "platform/libraries.h"

namespace innertile::blas {

// All are null for a BLAS that lends no threads.
struct Lender {
  innertile_parallel_for parallel_for = nullptr;  // its context is this lender
  void* entry = nullptr;
  int (*threads)() = nullptr;  // how many it has now
};

// The prefix and suffix are those of the library's names.
Lender LenderOf(const os::Library& blas, const std::string& prefix, const char* suffix);

}  // namespace innertile::blas

#endif  // INNERTILE_INTEGRATIONS_BLAS_LENDER_H_
