#include "platform/topology.h"

#include <algorithm>
#include <map>

#include "model/arithmetic.h"

namespace innertile {
namespace {

// Hypervisors make sizes up, so the planner is held to those of real cores.
Caches CachesOf(const Topology& topology, int cpu, Caches caches) {
  const CoreCaches told = topology.caches_of(cpu);
  if (told.l1 > 0) caches.l1 = std::clamp(told.l1, 16 * kKiB, 64 * kKiB);
  if (told.l2 > 0) {
    const int64_t cores = told.cpus_on_l2 / std::ssize(topology.core_of(cpu).cpus);
    const int64_t share = RoundDown(told.l2 / std::max<int64_t>(cores, 1), kKiB);
    caches.l2 = std::clamp(share, 128 * kKiB, 2 * kMiB);
  }
  return caches;
}

}  // namespace

Caches SmallestCaches(const Topology& topology, Caches defaults) {
  // Cores are numbered kind by kind, so the smallest kind is at one end or the other.
  const std::vector<int>& online = topology.online;
  const Caches first = CachesOf(topology, online.empty() ? 0 : online.front(), defaults);
  const Caches last = online.empty() ? first : CachesOf(topology, online.back(), first);
  return {std::min(first.l1, last.l1), std::min(first.l2, last.l2)};
}

int WorthwhileCpus(const Topology& topology, const std::vector<int>& allowed) {
  const Core first = topology.core_of(allowed.front());
  const Core last = topology.core_of(allowed.back());
  // A core's second thread finds its multipliers busy, and halves the caches that plans count on.
  // Few CPUs are often a virtual machine's, whose siblings may be made up.
  constexpr size_t kFewCpus = 8;
  if (allowed.size() <= kFewCpus && first.cpus.size() == last.cpus.size() &&
      first.speed == last.speed) {
    return static_cast<int>(allowed.size());
  }
  std::map<int, int64_t> speeds;  // by each core's first thread
  int64_t fastest = 0;
  for (const int cpu : allowed) {
    const Core core = topology.core_of(cpu);
    fastest = std::max(fastest, speeds[core.cpus.front()] = core.speed);
  }
  // A chunk is about a quarter of a thread's share, so a slower core would finish last.
  return static_cast<int>(
      std::ranges::count_if(speeds, [&](const auto& core) { return 4 * core.second >= fastest; }));
}

}  // namespace innertile
