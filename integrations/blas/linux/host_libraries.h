// The BLAS libraries and OpenMP runtimes in this process, which know how many threads the program
// wants. Python opens each in a scope of its own and at any time, so no linker can find them.
#ifndef INNERTILE_INTEGRATIONS_BLAS_LINUX_HOST_LIBRARIES_H_
#define INNERTILE_INTEGRATIONS_BLAS_LINUX_HOST_LIBRARIES_H_

namespace innertile::blas {

enum class HostKind {
  kOpenBlas,
  kMkl,
  kBlis,
  kPyTorch,  // its built-in MKL, whose products come here too
  kOpenMp,
};

struct HostLibrary {
  HostKind kind;
  // A BLAS's present thread count, or a runtime's omp_in_parallel.
  int (*ask)();
  // How many threads LLVM's or Intel's OpenMP knows. Any other question would start a runtime that
  // is only loaded, and it ends the process if another of its family has started.
  int (*known_threads)(void* location);
  const HostLibrary* next;
};

// The first of a list that only grows, or null. A library joins it within 10 ms of being loaded,
// and then stays loaded. Takes no lock unless code has been loaded since the last call.
const HostLibrary* HostLibraries();

}  // namespace innertile::blas

#endif  // INNERTILE_INTEGRATIONS_BLAS_LINUX_HOST_LIBRARIES_H_
