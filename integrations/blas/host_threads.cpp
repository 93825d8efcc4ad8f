#include "host_threads.h"

#include <algorithm>
#include <cstdlib>

namespace innertile::blas {
namespace {

int ThreadsIn(const char* variable) {
  const char* text = secure_getenv(variable);
  return text == nullptr ? 0
                         : static_cast<int>(std::clamp(std::strtol(text, nullptr, 10), 0L, 1024L));
}

int ThreadsFromEnvironment() {
  if (ThreadsIn("INNERTILE_THREADS") > 0) return 0;
  const int openblas = ThreadsIn("OPENBLAS_NUM_THREADS");
  return openblas > 0 ? openblas : ThreadsIn("MKL_NUM_THREADS");
}

}  // namespace

innertile_status MatmulOnHostThreads(const innertile_problem& problem) {
  static const int kThreads = ThreadsFromEnvironment();
  innertile_problem limited = problem;
  limited.threads = kThreads;
  return innertile_matmul(&limited);
}

}  // namespace innertile::blas
