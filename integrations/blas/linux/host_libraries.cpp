#include "host_libraries.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <ctime>
#include <new>
#include <string>
#include <string_view>

#include "platform/libraries.h"
#include "platform/process_cpus.h"

namespace innertile::blas {
namespace {

// Reading the size of the process's code takes some 10 microseconds.
constexpr int64_t kNanosecondsBetweenLooks = 10'000'000;

constexpr std::array kFilePrefixes = {"libblas",     "libblis",           "libmkl",
                                      "libopenblas", "libscipy_openblas", "libtorch_cpu"};

std::atomic<const HostLibrary*> first_library = nullptr;
std::atomic<int64_t> next_look = 0;
std::atomic<int64_t> searched_code_size = -1;

using Question = int (*)();

// Threads that search at once may add a library twice, which changes no answer.
void Add(HostLibrary library) {
  if (library.ask == nullptr) return;
  library.next = first_library.load();
  for (const HostLibrary* known = library.next; known != nullptr; known = known->next) {
    if (known->ask == library.ask && known->kind == library.kind) return;
  }
  auto* added = new (std::nothrow) HostLibrary(library);
  while (added != nullptr && !first_library.compare_exchange_weak(added->next, added)) {
  }
}

// `find` looks a name up in one scope.
void AddAllIn(const auto& find) {
  const auto question = [&](const std::string& name) {
    return reinterpret_cast<Question>(find(name.c_str()));
  };
  for (const std::string prefix : {"openblas_", "scipy_openblas_"}) {
    for (const char* suffix : {"", "64_", "_64"}) {
      enum : int { kSerial, kOwnThreads, kOpenMpThreads };
      // A build with no threads, as some wheels bring along, says nothing of what the program
      // wants.
      const Question threading = question(prefix + "get_parallel" + suffix);
      if (threading == nullptr || threading() == kSerial) continue;
      Add({HostKind::kOpenBlas,
           question(threading() == kOwnThreads ? prefix + "get_num_threads" + suffix
                                               : "omp_get_max_threads")});
    }
  }
  if (const Question mkl = question("MKL_Get_Max_Threads")) {
    const std::string_view owner = os::ModuleAt(reinterpret_cast<void*>(mkl)).path;
    const bool in_torch = owner.find("libtorch_cpu") != std::string_view::npos;
    // MKL's single library fixes its settings at its first call, and only then loads its core.
    const bool is_unused =
        owner.find("libmkl_rt") != std::string_view::npos && !os::IsLoaded("libmkl_core");
    if (!is_unused) Add({in_torch ? HostKind::kPyTorch : HostKind::kMkl, mkl});
  }
  Add({HostKind::kBlis, question("bli_thread_get_num_threads")});
  Add({HostKind::kOpenMp, question("omp_in_parallel"),
       reinterpret_cast<int (*)(void*)>(find("__kmpc_global_num_threads"))});
}

void Search() {
  AddAllIn(os::FindInGlobalScope);
  for (const os::LoadedCode& code : os::LoadedLibraries()) {
    const auto begins_name = [&](const char* prefix) { return code.File().starts_with(prefix); };
    if (!IsOpenMpRuntime(code.File()) && std::ranges::none_of(kFilePrefixes, begins_name)) continue;
    os::Library library(code.address);
    library.Keep();
    AddAllIn([&](const char* name) { return library.Find(name); });
  }
}

[[gnu::cold]] void LookForNewLibraries(int64_t now) {
  try {
    if (const int64_t size = os::BytesOfLoadedCode(); size != searched_code_size.load()) {
      if (os::TryAskingLoader(Search)) searched_code_size = size;
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next look tries again
  }
  next_look = now + kNanosecondsBetweenLooks;
}

}  // namespace

const HostLibrary* HostLibraries() {
  timespec time = {};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  const int64_t now = time.tv_sec * 1'000'000'000 + time.tv_nsec;
  if (now >= next_look.load(std::memory_order_acquire)) LookForNewLibraries(now);
  return first_library.load(std::memory_order_acquire);
}

}  // namespace innertile::blas
