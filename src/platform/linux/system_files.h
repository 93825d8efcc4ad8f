// What is read from /sys and /proc, with `root` in front so that tests can supply their own.
#ifndef INNERTILE_PLATFORM_LINUX_SYSTEM_FILES_H_
#define INNERTILE_PLATFORM_LINUX_SYSTEM_FILES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "platform/topology.h"

namespace innertile {

Topology ReadTopology(const std::string& root);
// Those that have one of these CPUs, and memory that the process may use.
std::vector<int> NodesToSpreadOver(const std::string& root, const std::vector<int>& allowed);
std::optional<int> ReadCpuQuota(const std::string& root);
int64_t SpareMemory(const std::string& root, int64_t mapped_bytes);

}  // namespace innertile

#endif  // INNERTILE_PLATFORM_LINUX_SYSTEM_FILES_H_
