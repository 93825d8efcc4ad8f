#include "platform/process_cpus.h"

#include <algorithm>
#include <array>

#include "platform/libraries.h"
#include "platform/os.h"

namespace innertile {
namespace {

bool OpenMpMayPin() {
  return std::ranges::any_of(
      std::array{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"},
      [](const char* variable) { return !os::Environment(variable).empty(); });
}

// The CPUs of all of a runtime's places, if `pinned` is the first place. Otherwise it was not this
// runtime that pinned the main thread.
std::vector<int> PlacesBeginningWith(const std::vector<int>& pinned, const os::Library& library,
                                     bool is_hosts_thread) {
  // LLVM's and Intel's runtimes would start in order to answer, and have pinned nothing until then.
  // They also pin any thread that asks.
  const auto known_threads = library.Find<int(void*)>("__kmpc_global_num_threads");
  if (known_threads != nullptr && (is_hosts_thread || known_threads(nullptr) == 0)) return {};
  const auto count_places = library.Find<int()>("omp_get_num_places");
  const auto count_cpus = library.Find<int(int)>("omp_get_place_num_procs");
  const auto list_cpus = library.Find<void(int, int*)>("omp_get_place_proc_ids");
  if (count_places == nullptr || count_cpus == nullptr || list_cpus == nullptr) return {};
  std::vector<int> cpus;
  for (int place = 0; place < count_places(); ++place) {
    const size_t before = cpus.size();
    cpus.resize(before + count_cpus(place));
    list_cpus(place, cpus.data() + before);
    if (place == 0 && cpus != pinned) return {};
  }
  return cpus;
}

}  // namespace

// Linux keeps a set for each thread and none for the process. So these are the CPUs of the main
// thread and of the calling one. Where OpenMP has pinned the main thread, all of OpenMP's places
// are added, which come from what `taskset` allows.
std::vector<int> ProcessCpus() {
  const std::vector<int> of_main = os::AllowedCpus(os::ProcessId());
  std::vector<int> cpus = os::AllowedCpus(os::ThreadId());
  cpus.insert(cpus.end(), of_main.begin(), of_main.end());
  if (OpenMpMayPin()) {
    os::TryAskingLoader([&, caller = os::ThreadId()] {
      for (const os::LoadedCode& code : os::LoadedLibraries()) {
        if (!IsOpenMpRuntime(code.File())) continue;
        const std::vector<int> places =
            PlacesBeginningWith(of_main, os::Library(code.address), os::ThreadId() == caller);
        cpus.insert(cpus.end(), places.begin(), places.end());
      }
    });
  }
  std::ranges::sort(cpus);
  cpus.erase(std::ranges::unique(cpus).begin(), cpus.end());
  return cpus.empty() ? std::vector{0} : cpus;
}

}  // namespace innertile
