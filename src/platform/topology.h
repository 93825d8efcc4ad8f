// The cores and their caches, as the system describes them, and what Innertile makes of those.
#ifndef INNERTILE_PLATFORM_TOPOLOGY_H_
#define INNERTILE_PLATFORM_TOPOLOGY_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "model/target.h"

namespace innertile {

// A size or a speed is 0 where the system does not say.
struct Core {
  std::vector<int> cpus;  // its threads, in order
  int64_t speed = 0;      // beside the other cores'
};
struct CoreCaches {
  int64_t l1 = 0;
  int64_t l2 = 0;
  int64_t cpus_on_l2 = 0;
};

// These are functions of a CPU's number, since asking about each of many would slow a start.
struct Topology {
  std::vector<int> online;
  std::function<Core(int)> core_of;
  std::function<CoreCaches(int)> caches_of;
};

Topology ReadTopology();

// The NUMA nodes to deal packed weights out to. Empty unless there are several.
std::vector<int> NodesToSpreadOver(const std::vector<int>& allowed);

// Where cores differ, these are the smallest, as one core's share.
Caches SmallestCaches(const Topology& topology, Caches defaults);

// How many threads are worth starting: one for each of a few like CPUs, and otherwise one for each
// core that is not very slow.
int WorthwhileCpus(const Topology& topology, const std::vector<int>& allowed);

}  // namespace innertile

#endif  // INNERTILE_PLATFORM_TOPOLOGY_H_
