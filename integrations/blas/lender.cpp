#include "lender.h"

#include <algorithm>

namespace innertile::blas {
namespace {

using Work = void(void*);

// An OpenBLAS with threads of its own exports this. Each thread's argument is `stride` bytes after
// the last's.
void OnOpenBlas(void* gotoblas_pthread, int32_t threads, Work* work, void* argument) {
  reinterpret_cast<int (*)(int, Work*, void*, int stride)>(gotoblas_pthread)(threads, work,
                                                                             argument, 0);
}

// GNU's, LLVM's and Intel's runtimes all have this entry.
void OnOpenMp(void* gomp_parallel, int32_t threads, Work* work, void* argument) {
  reinterpret_cast<void (*)(Work*, void*, unsigned, unsigned flags)>(gomp_parallel)(work, argument,
                                                                                    threads, 0);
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
