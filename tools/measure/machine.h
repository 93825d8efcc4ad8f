// The machine's limits as contenders, so that they are measured in the same rounds as the product.
#ifndef INNERTILE_TOOLS_MEASURE_MACHINE_H_
#define INNERTILE_TOOLS_MEASURE_MACHINE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <utility>

#include "innertile/innertile.h"
#include "measure/operands.h"
#include "measure/peak.h"
#include "measure/rounds.h"
#include "measure/team.h"

namespace innertile::measure {

// Must outlive its contenders.
class Machine {
 public:
  explicit Machine(int threads) : team_(threads) {}

  // Operations per second of the fastest peak loop, whose intrinsic names the contender.
  Contender Peak(innertile_type a, innertile_type b);

  // The same of one loop.
  Contender Repeat(const PeakLoop& loop);

  // Bytes per second read from DRAM, by the fastest of several access patterns.
  Contender ReadBandwidth();

  // Each call multiplies the values that `next` gives by -1, and counts as this much work.
  Contender ScaleInPlace(double work, const std::function<std::span<float>()>& next);

 private:
  Contender StreamingRead(void (*read_piece)(const std::byte*));

  Team team_;
  std::map<std::pair<innertile_type, innertile_type>, Contender> peaks_;
  Buffer memory_;
  int64_t next_piece_ = 0;
  Contender bandwidth_;
};

}  // namespace innertile::measure

#endif  // INNERTILE_TOOLS_MEASURE_MACHINE_H_
