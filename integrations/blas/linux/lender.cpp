#include "lender.h"

#include <atomic>
#include <thread>

#include "common/openmp_team.h"
#include "platform/os.h"

namespace innertile::blas {
namespace {

using Work = void(void*);

std::atomic<int> borrowers = 0;
std::atomic<int> forks = 0;

// OpenBLAS ends its threads before a fork, even in the middle of their work. A handler that is
// registered after its own runs before it.
void FinishBorrowingBeforeForks(void* openblas) {
  static std::atomic<void*> last = nullptr;
  if (last.exchange(openblas) == openblas) return;
  os::AroundFork(
      [] {
        ++forks;
        while (borrowers > 0) std::this_thread::yield();
      },
      [] { --forks; });
  os::InChildAfterFork([] { borrowers = 0; });
}

// An OpenBLAS with threads of its own exports this. Each thread's argument is `stride` bytes after
// the last one's.
void OnOpenBlas(void* lender, int32_t threads, Work* work, void* argument) {
  using GotoblasPthread = int(int threads, Work*, void* argument, int stride);
  auto* run = reinterpret_cast<GotoblasPthread*>(static_cast<Lender*>(lender)->entry);
  ++borrowers;
  const bool may_borrow = forks == 0;
  if (may_borrow) run(threads, work, argument, 0);
  --borrowers;
  if (!may_borrow) work(argument);
}

void OnOpenMp(void* lender, int32_t threads, Work* work, void* argument) {
  const Lender& team = *static_cast<Lender*>(lender);
  RunOnTeam(reinterpret_cast<GompParallel>(team.entry), team.threads(), threads, work, argument);
}

}  // namespace

Lender LenderOf(const os::Library& blas, const std::string& prefix, const char* suffix) {
  auto* threads = blas.Find<int()>((prefix + "openblas_get_num_threads" + suffix).c_str());
  if (void* own = blas.Find("gotoblas_pthread"); own != nullptr && threads != nullptr) {
    FinishBorrowingBeforeForks(own);
    return {OnOpenBlas, own, threads};
  }
  void* openmp = blas.Find("GOMP_parallel");
  if (threads == nullptr && !os::IsLoaded("libmkl_tbb")) {
    threads = blas.Find<int()>("MKL_Get_Max_Threads");
    // MKL's runtime may have come into the global scope at its first call.
    openmp = blas.FindHereOrGlobally("GOMP_parallel");
  }
  // GNU's runtime is left alone: a team that its BLAS would not have begun hangs a forked child.
  const bool survives_forks = os::Library(openmp).Find("__kmpc_fork_call") != nullptr;
  return survives_forks && threads != nullptr ? Lender{OnOpenMp, openmp, threads} : Lender();
}

}  // namespace innertile::blas
