// What the library takes from a Windows program: its error handlers, and no threads.
#include <new>
#include <string>
#include <vector>

#include "host_threads.h"
#include "platform/libraries.h"
#include "route.h"

namespace innertile::blas {

// A DLL has no weak references, so this looks among the exports of the program, and then of its
// libraries.
Handlers HandlersOf(const Family& family) {
  const auto find = [](const std::string& name) {
    const std::vector<void*> all = os::FindInAllLibraries(name.c_str());
    return all.empty() ? nullptr : all.front();
  };
  try {
    const std::string prefix = family.prefix;
    return {reinterpret_cast<decltype(Handlers::xerbla)>(find(prefix + "xerbla_" + family.suffix)),
            reinterpret_cast<decltype(Handlers::cblas_xerbla)>(
                find(prefix + "cblas_xerbla" + family.suffix)),
            static_cast<int*>(find("RowMajorStrg"))};
  } catch (const std::bad_alloc&) {
    return {};
  }
}

innertile_status MatmulOnHostThreads(const innertile_problem& problem, const Lender& /*lender*/) {
  return innertile_matmul(&problem);
}

}  // namespace innertile::blas
