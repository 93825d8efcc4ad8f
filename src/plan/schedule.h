// A schedule cuts work into a list of chunks. The work is a row of equal units, and a chunk is a
// range of them. Chunks come in rounds of one for each thread. Each round is smaller than the one
// before, so that the threads finish close together, whatever their speeds.
#ifndef INNERTILE_PLAN_SCHEDULE_H_
#define INNERTILE_PLAN_SCHEDULE_H_

#include <array>
#include <cstdint>

#include "model/arithmetic.h"

namespace innertile {

// It takes this long to claim a chunk and start it on cold caches, in traces of two threads on a
// Zen 3.
inline constexpr double kChunkCycles = 500;

struct Workload {
  int64_t units;
  int64_t line_units;  // a chunk that crosses a multiple of this pays the overhead again
  double unit_cycles;
  double chunk_cycles;  // the overhead of one more chunk
};

// Below some work for each thread, handing it over takes as long as doing it.
int UsefulThreads(double cycles, int threads);

// What cutting the work up adds to each thread's time: overheads, and waiting for the last chunk.
double Waste(const Workload& work, int threads);

class Schedule {
 public:
  Schedule() = default;
  Schedule(const Workload& work, int threads);

  [[nodiscard]] int Chunks() const { return tiers_[tier_count_].first_chunk; }
  [[nodiscard]] Range Chunk(int index) const;
  [[nodiscard]] const Workload& work() const { return work_; }

 private:
  // A tier is a series of chunks of one size. The tier after the last marks the end.
  struct Tier {
    int64_t first_unit;
    int first_chunk;
  };
  static constexpr int kMostTiers = 11;

  void AddTier(int64_t end_unit, int chunks);
  [[nodiscard]] int64_t Snap(int64_t unit, int64_t chunk_units) const;

  std::array<Tier, kMostTiers + 1> tiers_ = {};
  int tier_count_ = 0;
  Workload work_ = {};
};

}  // namespace innertile

#endif  // INNERTILE_PLAN_SCHEDULE_H_
