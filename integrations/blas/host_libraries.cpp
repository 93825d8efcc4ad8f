#include "host_libraries.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <new>
#include <string_view>

namespace innertile::blas {
namespace {

// Reading the size of the process's code takes some 10 microseconds.
constexpr int64_t kNanosecondsBetweenLooks = 10'000'000;

constexpr std::array kFilePrefixes = {"libblas",     "libblis", "libgomp",     "libiomp",
                                      "libmkl",      "libomp",  "libopenblas", "libscipy_openblas",
                                      "libtorch_cpu"};

std::atomic<const HostLibrary*> first_library = nullptr;
std::atomic<int64_t> next_look = 0;
std::atomic<int64_t> searched_code_size = -1;

using Question = int (*)();

Question Find(void* scope, const char* name) {
  return reinterpret_cast<Question>(dlsym(scope, name));
}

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

void AddOpenBlas(void* scope, const char* prefix, const char* suffix) {
  const auto find = [&](const char* stem) {
    std::array<char, 64> name;
    std::snprintf(name.data(), name.size(), "%sopenblas_%s%s", prefix, stem, suffix);
    return Find(scope, name.data());
  };
  enum : int { kSerial, kOwnThreads, kOpenMpThreads };
  // A build with no threads, as some wheels bring along, says nothing of what the program wants.
  const Question threading = find("get_parallel");
  if (threading == nullptr || threading() == kSerial) return;
  Add({HostKind::kOpenBlas,
       threading() == kOwnThreads ? find("get_num_threads") : Find(scope, "omp_get_max_threads")});
}

void AddAllIn(void* scope) {
  for (const char* prefix : {"", "scipy_"}) {
    for (const char* suffix : {"", "64_", "_64"}) AddOpenBlas(scope, prefix, suffix);
  }
  const Question mkl = Find(scope, "MKL_Get_Max_Threads");
  Dl_info owner = {};
  if (mkl != nullptr && dladdr(reinterpret_cast<void*>(mkl), &owner) != 0) {
    const bool in_torch = std::strstr(owner.dli_fname, "libtorch_cpu") != nullptr;
    Add({in_torch ? HostKind::kPyTorch : HostKind::kMkl, mkl});
  }
  Add({HostKind::kBlis, Find(scope, "bli_thread_get_num_threads")});
  Add({HostKind::kOpenMp, Find(scope, "omp_in_parallel"),
       reinterpret_cast<int (*)(void*)>(dlsym(scope, "__kmpc_global_num_threads"))});
}

template <typename Visit>
void ForEachLine(const char* path, const Visit& visit) {
  std::FILE* file = std::fopen(path, "re");
  if (file == nullptr) return;
  char* line = nullptr;
  size_t capacity = 0;
  for (ssize_t length = 0; (length = getline(&line, &capacity, file)) > 0;) {
    if (line[length - 1] == '\n') line[length - 1] = '\0';
    visit(line);
  }
  std::free(line);
  std::fclose(file);
}

int64_t CodeSize() {
  constexpr std::string_view kField = "VmLib:";
  int64_t size = 0;
  ForEachLine("/proc/self/status", [&](const char* line) {
    if (std::string_view(line).starts_with(kField)) {
      size = std::strtoll(line + kField.size(), nullptr, 10);
    }
  });
  return size;
}

// dl_iterate_phdr would be simpler. But threadpoolctl waits for Python's lock inside it, and a
// caller of BLAS may hold that lock.
void Search() {
  AddAllIn(RTLD_DEFAULT);
  ForEachLine("/proc/self/maps", [](const char* line) {
    const char* path = std::strchr(line, '/');
    if (path == nullptr || std::strstr(line, " r-xp ") == nullptr) return;
    const std::string_view name = std::strrchr(path, '/') + 1;
    const auto begins_name = [&](const char* prefix) { return name.starts_with(prefix); };
    if (std::ranges::none_of(kFilePrefixes, begins_name)) return;
    // Never closed, so that its functions can be called at any time.
    if (void* library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD)) AddAllIn(library);
  });
  dlerror();  // the names that were not found are no error of the program's
}

[[gnu::cold]] void LookForNewLibraries(int64_t now) {
  if (const int64_t size = CodeSize(); size != searched_code_size.load()) {
    Search();
    searched_code_size = size;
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
