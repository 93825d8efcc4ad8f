// Work as a list of chunks. The work is a row of equal units, and a chunk is a range of them: about
// four chunks a thread at first, then smaller ones, so that the threads finish close together. With
// more than two threads, every round of chunks is smaller than the one before.
#ifndef INNERTILE_PLAN_SCHEDULE_H_
#define INNERTILE_PLAN_SCHEDULE_H_

#include <array>
#include <cstdint>

namespace innertile {

// Up to this many threads, the constants come from measurements. Beyond, they come from replays.
inline constexpr int kFewThreads = 2;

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
  static constexpr int kMostTiers = 11;

  void ShrinkEveryRound(int threads, double thread_cycles);
  void AddTier(int64_t end_unit, int chunks);
  [[nodiscard]] int64_t Snap(int64_t unit, int64_t chunk_units) const;

  std::array<Tier, kMostTiers + 1> tiers_ = {};
  int tier_count_ = 0;
  Workload work_ = {};
};

}  // namespace innertile

#endif  // INNERTILE_PLAN_SCHEDULE_H_
