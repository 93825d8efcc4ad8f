#include "platform/topology.h"

#include <algorithm>
#include <map>

#include "platform/os.h"
#include "platform/process_cpus.h"
#include "platform/windows/system_records.h"

namespace innertile {
namespace {

using Record = SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX;

std::vector<int> CpusOf(const GROUP_AFFINITY& affinity) {
  os::CpuSet set = {};
  if (affinity.Group < set.size()) set[affinity.Group] = affinity.Mask;
  return os::CpusIn(set);
}

// MinGW's header counts this byte as reserved. A higher class is a faster core, by no stated
// amount.
int EfficiencyClass(const PROCESSOR_RELATIONSHIP& core) {
  return reinterpret_cast<const BYTE*>(&core)[1];
}

void AddCache(const CACHE_RELATIONSHIP& cache, std::map<int, CoreCaches>& caches) {
  if (cache.Type != CacheData && cache.Type != CacheUnified) return;
  const std::vector<int> cpus = CpusOf(cache.GroupMask);
  for (const int cpu : cpus) {
    if (cache.Level == 1) caches[cpu].l1 = cache.CacheSize;
    if (cache.Level == 2) caches[cpu] = {caches[cpu].l1, cache.CacheSize, std::ssize(cpus)};
  }
}

}  // namespace

Topology TopologyOf(std::span<const std::byte> records) {
  std::map<int, Core> cores;
  std::map<int, CoreCaches> caches;
  while (!records.empty()) {
    const auto& record = *reinterpret_cast<const Record*>(records.data());
    if (record.Relationship == RelationCache) AddCache(record.Cache, caches);
    if (record.Relationship == RelationProcessorCore) {
      const Core core = {CpusOf(record.Processor.GroupMask[0]),
                         1 + EfficiencyClass(record.Processor)};
      for (const int cpu : core.cpus) cores[cpu] = core;
    }
    records = records.subspan(record.Size);
  }
  Topology topology = {
      .core_of = [cores](int cpu) { return cores.contains(cpu) ? cores.at(cpu) : Core{{cpu}}; },
      .caches_of =
          [caches](int cpu) { return caches.contains(cpu) ? caches.at(cpu) : CoreCaches{}; }};
  for (const auto& [cpu, core] : cores) topology.online.push_back(cpu);
  return topology;
}

Topology ReadTopology() {
  DWORD bytes = 0;
  GetLogicalProcessorInformationEx(RelationAll, nullptr, &bytes);
  std::vector<std::byte> records(bytes);
  auto* first = reinterpret_cast<Record*>(records.data());
  records.resize(GetLogicalProcessorInformationEx(RelationAll, first, &bytes) != 0 ? bytes : 0);
  return TopologyOf(records);
}

std::vector<int> NodesToSpreadOver(const std::vector<int>& /*allowed*/) { return {}; }

// A mask covers one processor group. A process that has not narrowed its own may use all groups.
std::vector<int> ProcessCpus() {
  DWORD_PTR own = 0;
  DWORD_PTR of_system = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &own, &of_system);
  std::vector<int> cpus;
  if (own == 0 || (own == of_system && GetActiveProcessorGroupCount() > 1)) {
    cpus = ReadTopology().online;
  } else {
    PROCESSOR_NUMBER current = {};
    GetCurrentProcessorNumberEx(&current);
    cpus = CpusOf({.Mask = own, .Group = current.Group});
  }
  return cpus.empty() ? std::vector{0} : cpus;
}

}  // namespace innertile
