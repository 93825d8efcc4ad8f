// libinnertile_run.so, which `innertile run` preloads to count the calls of innertile_matmul().
// Outside that command, the library and the BLAS drop-in pay nothing for being counted.
#include <dlfcn.h>

#include "ggml/tally.h"
#include "innertile/innertile.h"

namespace {

[[gnu::constructor]] void CountProcess() {
  if (innertile::ggml::Tally* tally = innertile::ggml::TheTally()) ++tally->processes;
}

}  // namespace

extern "C" innertile_status innertile_matmul(const innertile_problem* problem) {
  static auto* const kOriginal =
      reinterpret_cast<decltype(innertile_matmul)*>(dlsym(RTLD_NEXT, "innertile_matmul"));
  const auto start = std::chrono::steady_clock::now();
  const innertile_status status = kOriginal(problem);
  innertile::ggml::Tally* tally = innertile::ggml::TheTally();
  if (tally != nullptr && status == INNERTILE_OK) {
    tally->matmuls.Add(std::chrono::steady_clock::now() - start);
  }
  return status;
}
