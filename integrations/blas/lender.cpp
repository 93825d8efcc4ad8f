#include "lender.h"

#include <algorithm>

#include "common/openmp_team.h"

namespace innertile::blas {
namespace {

using Work = void(void*);

// An OpenBLAS with threads of its own exports this. Each thread's argument is `stride` bytes after
// the last's.
void OnOpenBlas(void* lender, int32_t threads, Work* work, void* argument) {
  using GotoblasPthread = int(int threads, Work*, void* argument, int stride);
  reinterpret_cast<GotoblasPthread*>(static_cast<Lender*>(lender)->entry)(threads, work, argument,
                                                                          0);
}

void OnOpenMp(void* lender, int32_t threads, Work* work, void* argument) {
  const Lender& team = *static_cast<Lender*>(lender);
  RunOnTeam(reinterpret_cast<GompParallel>(team.entry), team.threads(), threads, work, argument);
}

bool MklUsesTbb() {
  return std::ranges::any_of(os::LoadedLibraries(), [](const os::LoadedCode& code) {
    return code.File().starts_with("libmkl_tbb");
  });
}

}  // namespace

Lender LenderOf(const os::Library& blas, const std::string& prefix, const char* suffix) {
  auto* threads = blas.Find<int()>((prefix + "openblas_get_num_threads" + suffix).c_str());
  if (void* own = blas.Find("gotoblas_pthread"); own != nullptr && threads != nullptr) {
    return {OnOpenBlas, own, threads};
  }
  void* openmp = blas.Find("GOMP_parallel");
  if (threads == nullptr && !MklUsesTbb()) {
    threads = blas.Find<int()>("MKL_Get_Max_Threads");
    // MKL's runtime may have come into the global scope at its first call.
    if (openmp == nullptr) openmp = os::FindInGlobalScope("GOMP_parallel");
  }
  return openmp != nullptr && threads != nullptr ? Lender{OnOpenMp, openmp, threads} : Lender();
}

}  // namespace innertile::blas
