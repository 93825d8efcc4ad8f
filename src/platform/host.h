// The machine that this process runs on: its target, caches and share of the cores.
#ifndef INNERTILE_PLATFORM_HOST_H_
#define INNERTILE_PLATFORM_HOST_H_

#include <string>
#include <string_view>
#include <vector>

#include "model/target.h"

namespace innertile {

inline constexpr int kMostThreads = 1024;

// The process's CPUs, or fewer if it has a quota.
int UsableCores();

// Gives the first of INNERTILE_THREADS, OMP_NUM_THREADS and the usable cores that makes sense.
int DefaultThreads(std::string_view innertile_threads, std::string_view omp_threads, int cores);

struct Host {
  Target target;
  Features cpu_features;  // whatever INNERTILE_TARGET says; but AMX only if the target has it
  std::string error;      // why INNERTILE_TARGET cannot be honoured, if it cannot
  int cores;
  int default_threads;
  std::vector<int> weights_nodes;  // that packed weights are spread over
  std::string_view amx_note;       // why the target has less of AMX than was wanted, if it has

  // Goes on without these features, and with the target that is left.
  void GiveUp(Features amx, std::string_view why);
  // AMX can be used only after this. It limits the process's signal stacks for good.
  void AskForAmx();
};

// `runs_everything` is for the library of portable models.
Host DetectHost(bool runs_everything = false);

// Innertile's own programs are no one's guest, so they ask for AMX at once.
inline Host DetectHostWithAmx() {
  Host host = DetectHost();
  host.AskForAmx();
  return host;
}

}  // namespace innertile

#endif  // INNERTILE_PLATFORM_HOST_H_
