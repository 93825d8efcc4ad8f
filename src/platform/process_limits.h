// What the machine, the cgroups and the resource limits leave to this process. `root` is put in
// front of /sys and /proc, so that tests can supply their own.
#ifndef INNERTILE_PLATFORM_PROCESS_LIMITS_H_
#define INNERTILE_PLATFORM_PROCESS_LIMITS_H_

#include <cstdint>
#include <optional>
#include <string>

namespace innertile {

// The quota is in cores, rounded up.
std::optional<int> ReadCpuQuota(const std::string& root);

// The bytes that the process can still take, while the files that it has in use stay wholly in
// RAM. `mapped_bytes` of them may not have been read yet. The result is huge where nothing limits.
int64_t SpareMemory(const std::string& root, int64_t mapped_bytes);

// Whether addresses that hold no memory still count against a limit.
bool HasAddressLimit(const std::string& root);

// The bytes that the process has locked in RAM.
int64_t LockedMemory();

}  // namespace innertile

#endif  // INNERTILE_PLATFORM_PROCESS_LIMITS_H_
