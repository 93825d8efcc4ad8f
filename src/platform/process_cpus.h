// The CPUs that the process may use.
#ifndef INNERTILE_PLATFORM_PROCESS_CPUS_H_
#define INNERTILE_PLATFORM_PROCESS_CPUS_H_

#include <string_view>
#include <vector>

namespace innertile {

// They come in order, and there is at least one. Pinning a thread does not narrow them.
std::vector<int> ProcessCpus();

inline bool IsOpenMpRuntime(std::string_view file) {
  return file.starts_with("libgomp") || file.starts_with("libomp") || file.starts_with("libiomp");
}

}  // namespace innertile

#endif  // INNERTILE_PLATFORM_PROCESS_CPUS_H_
