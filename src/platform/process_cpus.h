// The CPUs that the process may use. Linux keeps a set for each thread and none for the process, so
// a program that pins the calling thread would otherwise seem to have one CPU.
#ifndef INNERTILE_PLATFORM_PROCESS_CPUS_H_
#define INNERTILE_PLATFORM_PROCESS_CPUS_H_

#include <string_view>
#include <vector>

namespace innertile {

// Gives the CPUs of the main thread and of the calling one, in order and never none. Where OpenMP
// has pinned the main thread, it adds all of OpenMP's places, which come from what `taskset`
// allows.
std::vector<int> ProcessCpus();

inline bool IsOpenMpRuntime(std::string_view file) {
  return file.starts_with("libgomp") || file.starts_with("libomp") || file.starts_with("libiomp");
}

}  // namespace innertile

#endif  // INNERTILE_PLATFORM_PROCESS_CPUS_H_
