#include "plan/schedule.h"

#include <algorithm>

namespace innertile {
namespace {

// Two threads first beat one at about twice this (`bench/run --suite S2`).
constexpr double kLeastThreadCycles = 6000;

// The constants below come from replays on unlike cores (`bench/run --suite S5`).
// A round takes this share of what is left, so that a core of this speed still ends in time.
constexpr double kRoundShare = 0.4;
// The last chunks are near this share of a thread's work, unless that is only a few overheads.
constexpr double kLastChunkShare = 1.0 / 40;
constexpr double kLastChunkOverheads = 2;
// With this many rounds, that share leaves small last chunks. Fewer rounds must shrink faster.
constexpr int kEnoughRounds = 6;

double ThreadCycles(const Workload& work, int threads) {
  return Real(work.units) * work.unit_cycles / threads;
}

// The more threads wait for a late one, the more of their time its chunks' overheads are worth.
double AffordableRounds(const Workload& work, int threads) {
  const double overhead_share = std::min(0.03 * (threads - 1), 0.15);
  return overhead_share * ThreadCycles(work, threads) / work.chunk_cycles;
}

}  // namespace

int UsefulThreads(double cycles, int threads) {
  return static_cast<int>(std::clamp<double>(cycles / kLeastThreadCycles, 1, threads));
}

double Waste(const Workload& work, int threads) {
  // Where the work cannot afford a round for each other thread, the loss is in waiting instead.
  const double rounds = std::clamp<double>(AffordableRounds(work, threads),
                                           std::min(threads - 1, kEnoughRounds), kEnoughRounds);
  const double last_units = std::min(threads / 4.0, 2.0);
  return rounds * work.chunk_cycles + last_units * work.unit_cycles;
}

Schedule::Schedule(const Workload& work, int threads) : work_(work) {
  if (work.units == 0) return;
  int rounds = static_cast<int>(std::clamp<double>(AffordableRounds(work, threads), 1, kMostTiers));
  const double share = rounds < kEnoughRounds ? 0.5 : kRoundShare;
  const double last_cycles = std::max({kLastChunkShare * ThreadCycles(work, threads),
                                       kLastChunkOverheads * work.chunk_cycles, work.unit_cycles});
  const auto last_units =
      static_cast<int64_t>(std::min(last_cycles / work.unit_cycles, Real(work.units)));
  int64_t left = work.units;
  for (; rounds > 1; --rounds) {
    const auto size = static_cast<int64_t>(share * Real(left) / threads);
    if (size <= last_units) break;
    left -= size * threads;
    AddTier(work.units - left, threads);
  }
  AddTier(work.units, threads * static_cast<int>(std::min<int64_t>(
                                    rounds, CeilDiv(left, last_units * threads))));
}

void Schedule::AddTier(int64_t end_unit, int chunks) {
  const Tier& tier = tiers_[tier_count_];
  chunks = static_cast<int>(std::min<int64_t>(chunks, end_unit - tier.first_unit));
  if (chunks > 0) tiers_[++tier_count_] = {end_unit, tier.first_chunk + chunks};
}

// Moves a boundary between chunks to the end of a line, if that is near.
int64_t Schedule::Snap(int64_t unit, int64_t chunk_units) const {
  const int64_t line_units = std::max<int64_t>(work_.line_units, 1);
  const int64_t past = unit % line_units;
  const int64_t move = past <= line_units / 2 ? -past : line_units - past;
  return std::abs(move) * 4 < chunk_units ? unit + move : unit;
}

Range Schedule::Chunk(int index) const {
  int number = 0;
  while (index >= tiers_[number + 1].first_chunk) ++number;
  const Tier& tier = tiers_[number];
  const Tier& next = tiers_[number + 1];
  const int64_t chunks = next.first_chunk - tier.first_chunk;
  if (chunks == 1) return {tier.first_unit, next.first_unit};
  const int64_t size = (next.first_unit - tier.first_unit) / chunks;
  const int64_t spare = (next.first_unit - tier.first_unit) % chunks;
  const auto boundary = [&](int64_t i) {
    const int64_t unit = tier.first_unit + i * size + i * spare / chunks;
    return i == 0 || i == chunks ? unit : Snap(unit, size);
  };
  return {boundary(index - tier.first_chunk), boundary(index - tier.first_chunk + 1)};
}

}  // namespace innertile
