// Work as a list of chunks. The work is a row of equal units, and a chunk is a range of them: about
// four chunks a thread at first, then smaller ones, so that the threads finish close together.
#ifndef INNERTILE_PLAN_SCHEDULE_H_
#define INNERTILE_PLAN_SCHEDULE_H_

#include <array>
#include <cstdint>

namespace innertile {

struct Range {
  int64_t begin;
  int64_t end;

  [[nodiscard]] int64_t Size() const { return end - begin; }
};

struct Workload {
  int64_t units;
  int64_t line_units;  // a chunk that crosses a multiple of this pays the overhead again
  double unit_cycles;
  double chunk_cycles;  // the overhead of one more chunk
};

class Schedule {
 public:
  Schedule() = default;
  Schedule(const Workload& work, int threads);

  [[nodiscard]] int Chunks() const { return tiers_[tier_count_].first_chunk; }
  [[nodiscard]] Range Chunk(int index) const;
  [[nodiscard]] const Workload& work() const { return work_; }

 private:
  // Chunks of one size. The tier after the last marks the end.
  struct Tier {
    int64_t first_unit;
    int first_chunk;
  };
  static constexpr int kMostTiers = 7;

  void AddTier(int64_t end_unit, int chunks);
  [[nodiscard]] int64_t Snap(int64_t unit, int64_t chunk_units) const;

  std::array<Tier, kMostTiers + 1> tiers_ = {};
  int tier_count_ = 0;
  Workload work_ = {};
};

}  // namespace innertile

#endif  // INNERTILE_PLAN_SCHEDULE_H_
