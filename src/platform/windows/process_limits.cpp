#include "platform/process_limits.h"

#include <algorithm>

#include "model/arithmetic.h"
#include "platform/windows/system_records.h"

// This needs windows.h before it.
#include <psapi.h>

namespace innertile {
namespace {

// The record is all zeros for a process that is in no job.
template <typename Record>
Record OfOwnJob(int kind) {
  Record record = {};
  const bool is_known = QueryInformationJobObject(nullptr, static_cast<JOBOBJECTINFOCLASS>(kind),
                                                  &record, sizeof record, nullptr) != 0;
  return is_known ? record : Record{};
}

int64_t Signed(uint64_t bytes) {
  return static_cast<int64_t>(std::min<uint64_t>(bytes, INT64_MAX));
}

}  // namespace

std::optional<int> QuotaOf(const JobCpuRate& rate, int cpus) {
  const bool has_cap = (rate.flags & (JobCpuRate::kHardCap | JobCpuRate::kLeastAndMost)) != 0;
  const DWORD most = (rate.flags & JobCpuRate::kLeastAndMost) != 0 ? rate.rate >> 16 : rate.rate;
  if ((rate.flags & JobCpuRate::kEnabled) == 0 || !has_cap || most == 0) return std::nullopt;
  return static_cast<int>(CeilDiv(int64_t{most} * cpus, 10'000));
}

std::optional<int> ReadCpuQuota() {
  return QuotaOf(OfOwnJob<JobCpuRate>(JobObjectCpuRateControlInformation),
                 static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)));
}

int64_t SpareMemory(const MemoryRecords& records, int64_t mapped_bytes) {
  // What is resident beyond what is committed must be files, which Windows counts as in use.
  const int64_t read = std::max<int64_t>(records.resident - records.committed, 0);
  const int64_t unread = std::max<int64_t>(mapped_bytes - read, 0);
  // Windows never overcommits.
  int64_t least = std::min(Signed(records.machine.ullAvailPhys) - unread,
                           Signed(records.machine.ullAvailPageFile));
  const JOBOBJECT_EXTENDED_LIMIT_INFORMATION& job = records.job;
  const auto keep_to = [&](DWORD flag, SIZE_T limit, int64_t used) {
    if ((job.BasicLimitInformation.LimitFlags & flag) != 0)
      least = std::min(least, Signed(limit) - used);
  };
  keep_to(JOB_OBJECT_LIMIT_PROCESS_MEMORY, job.ProcessMemoryLimit, records.committed);
  // A job tells only its peak, which errs toward fewer copies.
  keep_to(JOB_OBJECT_LIMIT_JOB_MEMORY, job.JobMemoryLimit,
          std::max(records.committed, Signed(job.PeakJobMemoryUsed)));
  keep_to(JOB_OBJECT_LIMIT_WORKINGSET, job.BasicLimitInformation.MaximumWorkingSetSize,
          records.resident + unread);
  return std::max<int64_t>(least, 0);
}

int64_t SpareMemory(int64_t mapped_bytes) {
  PROCESS_MEMORY_COUNTERS own = {};
  GetProcessMemoryInfo(GetCurrentProcess(), &own, sizeof own);
  MemoryRecords records = {
      .machine = {.dwLength = sizeof(MEMORYSTATUSEX)},
      .job = OfOwnJob<JOBOBJECT_EXTENDED_LIMIT_INFORMATION>(JobObjectExtendedLimitInformation),
      .committed = Signed(own.PagefileUsage),
      .resident = Signed(own.WorkingSetSize)};
  GlobalMemoryStatusEx(&records.machine);
  return SpareMemory(records, mapped_bytes);
}

bool HasAddressLimit() { return false; }

// Windows keeps no count. A program must raise its least working set by what it locks, from under a
// megabyte, so that stands in for it.
int64_t LockedMemory() {
  SIZE_T least = 0;
  SIZE_T most = 0;
  GetProcessWorkingSetSize(GetCurrentProcess(), &least, &most);
  return Signed(least);
}

}  // namespace innertile
