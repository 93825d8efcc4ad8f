#include "platform/topology.h"

#include <algorithm>
#include <string>

#include "model/arithmetic.h"
#include "platform/linux/system_files.h"
#include "platform/os.h"
#include "platform/text.h"

namespace innertile {
namespace {

std::string CpuFolder(const std::string& root, int64_t cpu) {
  return root + "/sys/devices/system/cpu/cpu" + std::to_string(cpu);
}

// Parses text such as "0-3,8".
std::vector<int> ParseList(std::string_view text) {
  constexpr int64_t kLastCpu = 8191;
  std::vector<int> cpus;
  for (std::string_view rest = text; !rest.empty() && rest != "\n";) {
    std::string_view range = TakeUntil(rest, ',');
    const int64_t first = LeadingNumber(TakeUntil(range, '-'));
    const int64_t last = std::min(std::max(first, LeadingNumber(range)), kLastCpu);
    for (int64_t cpu = first; cpu <= last; ++cpu) cpus.push_back(static_cast<int>(cpu));
  }
  return cpus;
}

std::vector<int> ReadCpuList(const std::string& path) { return ParseList(os::ReadSmallFile(path)); }

Core CoreOf(const std::string& root, int cpu) {
  const std::string folder = CpuFolder(root, cpu);
  const std::vector<int> cpus = ReadCpuList(folder + "/topology/thread_siblings_list");
  return {cpus.empty() ? std::vector{cpu} : cpus,
          LeadingNumber(os::ReadSmallFile(folder + "/cpu_capacity"))};
}

CoreCaches CachesOf(const std::string& root, int cpu) {
  CoreCaches caches;
  for (int index = 0; index < 4; ++index) {
    const std::string folder = CpuFolder(root, cpu) + "/cache/index" + std::to_string(index);
    const int64_t level = LeadingNumber(os::ReadSmallFile(folder + "/level"));
    if (level > 2 || os::ReadSmallFile(folder + "/type").starts_with("Instruction")) continue;
    const int64_t kib = std::min(LeadingNumber(os::ReadSmallFile(folder + "/size")), kMiB);
    if (level == 1) caches.l1 = kib * kKiB;
    if (level == 2) {
      caches.l2 = kib * kKiB;
      caches.cpus_on_l2 = std::ssize(ReadCpuList(folder + "/shared_cpu_list"));
    }
  }
  return caches;
}

}  // namespace

Topology ReadTopology(const std::string& root) {
  return {ReadCpuList(root + "/sys/devices/system/cpu/online"),
          [root](int cpu) { return CoreOf(root, cpu); },
          [root](int cpu) { return CachesOf(root, cpu); }};
}

std::vector<int> NodesToSpreadOver(const std::string& root, const std::vector<int>& allowed) {
  const std::string folder = root + "/sys/devices/system/node/";
  std::vector<int> nodes = ReadCpuList(folder + "has_memory");
  if (nodes.size() < 2) return {};
  constexpr std::string_view kField = "\nMems_allowed_list:";
  const std::string status = os::ReadSmallFile(root + "/proc/self/status");
  std::vector<int> permitted = nodes;
  if (const size_t at = status.find(kField); at != std::string::npos) {
    std::string_view rest = std::string_view(status).substr(at + kField.size());
    permitted = ParseList(TakeUntil(rest, '\n'));
  }
  std::erase_if(nodes, [&](int node) {
    const std::vector<int> cpus = ReadCpuList(folder + "node" + std::to_string(node) + "/cpulist");
    return std::ranges::count(permitted, node) == 0 ||
           std::ranges::find_first_of(cpus, allowed) == cpus.end();
  });
  return nodes.size() < 2 ? std::vector<int>() : nodes;
}

Topology ReadTopology() { return ReadTopology(""); }

std::vector<int> NodesToSpreadOver(const std::vector<int>& allowed) {
  return NodesToSpreadOver("", allowed);
}

}  // namespace innertile
