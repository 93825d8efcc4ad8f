#include "platform/host.h"

#include <algorithm>
#include <map>

#include "model/arithmetic.h"
#include "platform/cpu.h"
#include "platform/os.h"
#include "platform/process_cpus.h"
#include "platform/process_limits.h"
#include "platform/settings.h"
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

std::vector<int> ThreadsOfCore(const std::string& root, int cpu) {
  const std::vector<int> cpus =
      ReadCpuList(CpuFolder(root, cpu) + "/topology/thread_siblings_list");
  return cpus.empty() ? std::vector{cpu} : cpus;
}

Caches CachesOf(const std::string& root, int cpu, Caches caches) {
  for (int index = 0; index < 4; ++index) {
    const std::string folder = CpuFolder(root, cpu) + "/cache/index" + std::to_string(index);
    const int64_t level = LeadingNumber(os::ReadSmallFile(folder + "/level"));
    if (level > 2 || os::ReadSmallFile(folder + "/type").starts_with("Instruction")) continue;
    const int64_t kib = LeadingNumber(os::ReadSmallFile(folder + "/size"));
    // Hypervisors make sizes up, so the planner is held to those of real cores.
    if (kib > 0 && level == 1) caches.l1 = std::clamp<int64_t>(kib, 16, 64) * kKiB;
    if (kib > 0 && level == 2) {
      const int64_t cores = std::ssize(ReadCpuList(folder + "/shared_cpu_list")) /
                            std::ssize(ThreadsOfCore(root, cpu));
      caches.l2 = std::clamp<int64_t>(kib / std::max<int64_t>(cores, 1), 128, 2048) * kKiB;
    }
  }
  return caches;
}

}  // namespace

Caches ReadCaches(const std::string& root, Caches defaults) {
  // Cores are numbered kind by kind, so the smallest kind is at one end or the other.
  const std::vector<int> online = ReadCpuList(root + "/sys/devices/system/cpu/online");
  const Caches first = CachesOf(root, online.empty() ? 0 : online.front(), defaults);
  const Caches last = online.empty() ? first : CachesOf(root, online.back(), first);
  return {std::min(first.l1, last.l1), std::min(first.l2, last.l2)};
}

int WorthwhileCpus(const std::string& root, const std::vector<int>& allowed) {
  const auto capacity = [&](int cpu) {
    return LeadingNumber(os::ReadSmallFile(CpuFolder(root, cpu) + "/cpu_capacity"));
  };
  const bool is_hybrid =
      ThreadsOfCore(root, allowed.front()).size() != ThreadsOfCore(root, allowed.back()).size();
  // A core's second thread finds its multipliers busy, and halves the caches that plans count on.
  // Few CPUs are often a virtual machine's, whose siblings may be made up.
  constexpr size_t kFewCpus = 8;
  if (allowed.size() <= kFewCpus && !is_hybrid &&
      capacity(allowed.front()) == capacity(allowed.back())) {
    return static_cast<int>(allowed.size());
  }
  std::map<int, int64_t> cores;  // by their first thread
  int64_t fastest = 0;
  for (const int cpu : allowed) {
    fastest = std::max(fastest, cores[ThreadsOfCore(root, cpu).front()] = capacity(cpu));
  }
  // A chunk is about a quarter of a thread's share, so a slower core would finish last.
  return static_cast<int>(
      std::ranges::count_if(cores, [&](const auto& core) { return 4 * core.second >= fastest; }));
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

int UsableCores(const std::string& root) {
  return std::min(static_cast<int>(ProcessCpus().size()),
                  ReadCpuQuota(root).value_or(kMostThreads));
}

int DefaultThreads(std::string_view innertile_threads, std::string_view omp_threads, int cores) {
  for (const std::string_view text : {innertile_threads, omp_threads}) {
    if (const int64_t threads = LeadingNumber(text); threads > 0) {
      return static_cast<int>(std::min<int64_t>(threads, kMostThreads));
    }
  }
  return cores;
}

void Host::GiveUp(Features amx, std::string_view why) {
  const Features bits = amx == kAmxFp16 ? kAmxFp16 ^ kAmx : kAmxFp16 ^ (kAvx512Vnni | kAvx512Bf16);
  cpu_features &= static_cast<Features>(~bits);
  const Target rest = WithUsableAmx(target, cpu_features);
  if (rest.features == target.features) return;
  target.name = rest.name;
  target.features = rest.features;
  amx_note = why;
}

void Host::AskForAmx() {
  if (!Has(target.features, kAmx) || os::AskForAmx()) return;
  GiveUp(kAmx, "Linux refused it, as it does beside a small alternate signal stack");
}

Host DetectHost(bool runs_everything) {
  const Cpu cpu = DetectCpu();
  const std::vector<int> allowed = ProcessCpus();
  Host host = {.target = *cpu.target, .cpu_features = cpu.features, .cores = UsableCores("")};
  host.default_threads =
      DefaultThreads(os::Environment("INNERTILE_THREADS"), os::Environment("OMP_NUM_THREADS"),
                     std::min(host.cores, WorthwhileCpus("", allowed)));
  host.weights_nodes = NodesToSpreadOver("", allowed);
  if (const std::string name = WordIn("INNERTILE_TARGET"); !name.empty()) {
    const Target* asked = FindTarget(name);
    if (asked == nullptr) {
      host.error = "INNERTILE_TARGET=" + name + " is unknown; the targets are " +
                   TargetNames(HostArchitecture().baseline);
    } else if (!runs_everything && !Has(cpu.features, WithUsableAmx(*asked, 0).features)) {
      host.error = "INNERTILE_TARGET=" + name + " needs " + FeatureNames(asked->features) +
                   ", but this CPU has only " + FeatureNames(cpu.features);
    } else {
      host.target = *asked;
      if (!runs_everything) {
        host.target.memory_streams = cpu.target->memory_streams;
        host.target.most_planes = cpu.target->most_planes;
      }
    }
  }
  host.target.caches = ReadCaches("", host.target.caches);
  if (runs_everything) return host;
  if (!Has(host.target.features, kAmx) || !Has(cpu.features, kAmx)) {
    host.GiveUp(kAmx, "this CPU or its kernel lacks it");
  } else if (!Has(cpu.features, kAmxFp16)) {
    host.GiveUp(kAmxFp16, "this CPU lacks it for f16");
  }
  return host;
}

}  // namespace innertile
