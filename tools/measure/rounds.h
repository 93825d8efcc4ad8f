// Timing by alternation: the contenders take turns in short rounds of like length, so that a
// change of clock or of neighbours hits them all.
#ifndef INNERTILE_TOOLS_MEASURE_ROUNDS_H_
#define INNERTILE_TOOLS_MEASURE_ROUNDS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "measure/statistics.h"

namespace innertile::measure {

struct Contender {
  std::string name;
  double work = 0;  // operations or bytes in one call
  std::function<void(int64_t calls)> run;
  // Optional, and not timed. They bracket every turn.
  std::function<void()> before;
  std::function<void()> after;
  // The time of an earlier call, if known. It spares a long call its warm-up.
  double seconds_per_call = 0;
};

struct RoundOptions {
  int rounds = 0;  // with 0, from 3 to 9: as many as fit in `seconds`
  double seconds = 0.7;
  // A turn lasts this long, or as long as one call of the first contender if that is longer.
  double turn_seconds = 0.02;
  bool separate_cpus = true;  // see SeparateCpus
};

// One turn, begun once the process's other threads sleep. Returns its seconds.
double TimeTurn(const Contender& contender, int64_t calls);

// For each contender, its work per second in each round.
std::vector<Samples> Alternate(const std::vector<Contender>& contenders,
                               const RoundOptions& options);

}  // namespace innertile::measure

#endif  // INNERTILE_TOOLS_MEASURE_ROUNDS_H_
