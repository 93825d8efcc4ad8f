// What the machine leaves to this process, within its cgroups and resource limits, or its job
// object.
#ifndef INNERTILE_PLATFORM_PROCESS_LIMITS_H_
#define INNERTILE_PLATFORM_PROCESS_LIMITS_H_

#include <cstdint>
#include <optional>

namespace innertile {

// The quota is in cores, rounded up.
std::optional<int> ReadCpuQuota();

// The bytes that the process can still take, while the files that it has in use stay wholly in
// RAM. `mapped_bytes` of them may not have been read yet. The result is huge where nothing limits.
int64_t SpareMemory(int64_t mapped_bytes);

// Whether addresses that hold no memory still count against a limit.
bool HasAddressLimit();

// The bytes that the process has locked in RAM.
int64_t LockedMemory();

}  // namespace innertile

#endif  // INNERTILE_PLATFORM_PROCESS_LIMITS_H_
