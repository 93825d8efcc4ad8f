#include "plan/schedule.h"

#include <algorithm>

#include "model/arithmetic.h"

namespace innertile {
namespace {

constexpr int kChunksPerThread = 4;
// A chunk shorter than this many of its overheads is not halved.
constexpr int kTailOverheads = 32;

// The share of the time that the overhead of the first tier's chunks may take.
constexpr double kOverheadShare = 0.02;
constexpr int kMostHalvedTiers = 7;

// Among many threads one is always late and all the others wait for it, which is worth more chunks.
constexpr double kOverheadShareOfMany = 0.15;
// A round takes this share of what is left, so that a core of this speed still ends in time.
constexpr double kRoundShare = 0.4;
// The last chunks are near this share of a thread's work, unless that is only a few overheads.
constexpr double kLastChunkShare = 1.0 / 40;
constexpr double kLastChunkOverheads = 2;

}  // namespace

Schedule::Schedule(const Workload& work, int threads) : work_(work) {
  if (work.units == 0) return;
  if (threads == 1) {
    AddTier(work.units, 1);
    return;
  }
  const double thread_cycles = static_cast<double>(work.units) * work.unit_cycles / threads;
  if (threads > kFewThreads) {
    ShrinkEveryRound(threads, thread_cycles);
    return;
  }
  const int rounds = static_cast<int>(
      std::clamp<double>(kOverheadShare * thread_cycles / work.chunk_cycles, 1, kChunksPerThread));
  // The last round is halved again and again. Halving a chunk saves a quarter of its time at the
  // end, on average, and that must clearly outweigh one more chunk for each thread.
  int64_t left = work.units / rounds;
  if (rounds > 1) AddTier(work.units - left, (rounds - 1) * threads);
  while (tier_count_ < kMostHalvedTiers - 1 && left >= int64_t{2} * threads &&
         static_cast<double>(left) * work.unit_cycles / threads >
             kTailOverheads * work.chunk_cycles) {
    left /= 2;
    AddTier(work.units - left, threads);
  }
  AddTier(work.units, threads);
}

void Schedule::ShrinkEveryRound(int threads, double thread_cycles) {
  const double affordable = kOverheadShareOfMany * thread_cycles / work_.chunk_cycles;
  int rounds = static_cast<int>(std::clamp<double>(affordable, 1, kMostTiers));
  // Few rounds must shrink faster to end in small chunks.
  const double share = rounds < 6 ? 0.5 : kRoundShare;
  const double last_cycles =
      std::max({kLastChunkShare * thread_cycles, kLastChunkOverheads * work_.chunk_cycles,
                work_.unit_cycles});
  const auto last_units = static_cast<int64_t>(last_cycles / work_.unit_cycles);
  int64_t left = work_.units;
  for (; rounds > 1; --rounds) {
    const auto size = static_cast<int64_t>(share * static_cast<double>(left) / threads);
    if (size <= last_units) break;
    left -= size * threads;
    AddTier(work_.units - left, threads);
  }
  AddTier(work_.units, threads * static_cast<int>(std::min<int64_t>(
                                     rounds, CeilDiv(left, last_units * threads))));
}

void Schedule::AddTier(int64_t end_unit, int chunks) {
  const Tier& tier = tiers_[tier_count_];
  chunks = static_cast<int>(std::min<int64_t>(chunks, end_unit - tier.first_unit));
  if (chunks > 0) tiers_[++tier_count_] = {end_unit, tier.first_chunk + chunks};
}

// To the end of a line, if that is near.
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
