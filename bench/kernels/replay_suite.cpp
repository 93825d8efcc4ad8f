// S5. Nothing is timed: this target's chunk lists are replayed on more cores than the machine has.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "internals.h"
#include "measure/replay.h"
#include "scorecard.h"
#include "sweep.h"

namespace innertile::bench {
namespace {

measure::Cell Figure(double value, fmt::format_string<double> form) {
  return {.text = fmt::format(form, +value), .figure = measure::Summarize({value})};
}

Outcome Simulate(const measure::Product& product, int cores) {
  const measure::ChunkList alone = ListChunks(product, TheHost().target, 1);
  const measure::ChunkList list = ListChunks(product, TheHost().target, cores);
  const auto packed = [](const measure::ChunkList& each) {
    return static_cast<double>(each.shared_bytes + each.private_bytes);
  };
  Outcome outcome = {
      .cells = {Figure(static_cast<double>(list.chunks.size()), "{:.0f}"),
                packed(alone) == 0 ? measure::Text("nothing")
                                   : Figure(packed(list) / packed(alone), "{:.1f}×")},
      .verdict = kMet,
      .plan = list.plan};
  for (const auto& speeds : {measure::QuarterSlow(cores), measure::OneAtHalfSpeed(cores)}) {
    const measure::Replayed replayed = Replay(list, speeds);
    const double ideal = alone.work_cycles / std::reduce(speeds.begin(), speeds.end());
    outcome.cells.push_back(Figure(100 * replayed.idle_share, "{:.1f}%"));
    outcome.cells.push_back(Figure(100 * ideal / replayed.cycles, "{:.0f}%"));
    outcome.verdict = std::max(
        outcome.verdict,
        AtLeast(measure::Summarize({1 - replayed.idle_share}), 1 - measure::kMostIdleShare));
  }
  const std::vector<double> like_cores(cores, 1);
  const measure::Memory spread = measure::ServerMemory(cores);
  for (const measure::Memory& memory : {measure::Memory{1, spread.bytes_per_cycle}, spread}) {
    const double share = Replay(list, like_cores).cycles / Replay(list, like_cores, memory).cycles;
    outcome.cells.push_back(Figure(100 * share, "{:.0f}%"));
  }
  if (!IsEnoughWork(alone, cores)) outcome.verdict = kNotJudged;
  return outcome;
}

}  // namespace

void RunS5(const Context& context) {
  const Target target = {
      .id = "S5",
      .subject = "simulated; only the last two columns limit bandwidth",
      .condition = "idle under 10% of the time, where each core has a million cycles of work",
      .columns = {"chunks", "packed", "a quarter slow: idle", "a quarter slow: of ideal",
                  "one slow: idle", "one slow: of ideal", "B on one node: kept", "B spread: kept"},
      .for_any_threads = true};
  std::vector<measure::Product> products = measure::ReplayedProducts();
  // A known miss: C is too large for K to be split, and too narrow for many cheap chunks.
  products.push_back(ParseProblem("f32 41x11907x16111 NT 16111/16111/11907"));
  if (context.problem) {
    products = {*context.problem};
  } else if (!context.types.empty() || context.shape) {
    products = ChooseProducts(context, products);
  }
  for (const int cores : measure::kReplayedThreads) {
    Context simulated = context;
    simulated.threads = cores;
    Score(simulated, target, products,
          [cores](const measure::Product& product) { return Simulate(product, cores); });
  }
}

}  // namespace innertile::bench
