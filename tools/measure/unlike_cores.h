// Stands in for a CPU with unlike cores: a team whose threads are pinned, one to a CPU, and whose
// last thread runs at half speed.
//
// A busy loop on its CPU would stop that thread for milliseconds at a time, as no slow core does.
// So a timer interrupts it often, and the handler spins away half of each period.
#ifndef INNERTILE_TOOLS_MEASURE_UNLIKE_CORES_H_
#define INNERTILE_TOOLS_MEASURE_UNLIKE_CORES_H_

#include <ctime>
#include <vector>

#include "measure/team.h"

namespace innertile::measure {

class UnlikeCores {
 public:
  // Throws std::system_error. The team has a member for each of these CPUs.
  UnlikeCores(Team& team, const std::vector<int>& cpus);
  UnlikeCores(const UnlikeCores&) = delete;
  UnlikeCores& operator=(const UnlikeCores&) = delete;
  ~UnlikeCores();

  // The timer would keep a sleeping thread awake, so it runs only between these.
  void Start() const;
  void Stop() const;

 private:
  timer_t timer_ = {};
};

}  // namespace innertile::measure

#endif  // INNERTILE_TOOLS_MEASURE_UNLIKE_CORES_H_
