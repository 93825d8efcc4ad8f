// What is made of the records that Windows gives. They are arguments, so that tests can supply
// those of other machines.
#ifndef INNERTILE_PLATFORM_WINDOWS_SYSTEM_RECORDS_H_
#define INNERTILE_PLATFORM_WINDOWS_SYSTEM_RECORDS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "platform/topology.h"
#include "platform/windows/win32.h"

namespace innertile {

// `records` are GetLogicalProcessorInformationEx's.
Topology TopologyOf(std::span<const std::byte> records);

// This is JOBOBJECT_CPU_RATE_CONTROL_INFORMATION, which MinGW declares without its second form.
struct JobCpuRate {
  static constexpr DWORD kEnabled = 1;
  static constexpr DWORD kHardCap = 4;
  static constexpr DWORD kLeastAndMost = 16;

  DWORD flags;
  DWORD rate;  // in ten-thousandths of the machine; or the least, and above it the most
};
std::optional<int> QuotaOf(const JobCpuRate& rate, int cpus);

struct MemoryRecords {
  MEMORYSTATUSEX machine;
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION job;
  int64_t committed;  // by the process
  int64_t resident;
};
int64_t SpareMemory(const MemoryRecords& records, int64_t mapped_bytes);

}  // namespace innertile

#endif  // INNERTILE_PLATFORM_WINDOWS_SYSTEM_RECORDS_H_
