#include "platform/host.h"

#include <algorithm>

#include "platform/cpu.h"
#include "platform/os.h"
#include "platform/process_cpus.h"
#include "platform/process_limits.h"
#include "platform/settings.h"
#include "platform/text.h"
#include "platform/topology.h"

namespace innertile {

int UsableCores() {
  return std::min(static_cast<int>(ProcessCpus().size()), ReadCpuQuota().value_or(kMostThreads));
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
  GiveUp(kAmx, "the system refused it, as Linux does beside a small alternate signal stack");
}

Host DetectHost(bool runs_everything) {
  const Cpu cpu = DetectCpu();
  const std::vector<int> allowed = ProcessCpus();
  const Topology topology = ReadTopology();
  Host host = {.target = *cpu.target, .cpu_features = cpu.features, .cores = UsableCores()};
  host.default_threads =
      DefaultThreads(os::Environment("INNERTILE_THREADS"), os::Environment("OMP_NUM_THREADS"),
                     std::min(host.cores, WorthwhileCpus(topology, allowed)));
  host.weights_nodes = NodesToSpreadOver(allowed);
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
  host.target.caches = SmallestCaches(topology, host.target.caches);
  if (runs_everything) return host;
  if (!Has(host.target.features, kAmx) || !Has(cpu.features, kAmx)) {
    host.GiveUp(kAmx, "this CPU or its kernel lacks it");
  } else if (!Has(cpu.features, kAmxFp16)) {
    host.GiveUp(kAmxFp16, "this CPU lacks it for f16");
  }
  return host;
}

}  // namespace innertile
