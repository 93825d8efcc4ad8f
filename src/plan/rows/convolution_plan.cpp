#include "plan/rows/convolution_plan.h"

#include <algorithm>

namespace innertile {
namespace {

// Beside one for each tap, a vector takes this many to come, be activated and go.
constexpr int64_t kVectorCycles = 16;
// A chunk waits this long for the start of each token's row.
constexpr int64_t kTokenCycles = 60;

}  // namespace

ConvolutionPlan::ConvolutionPlan(const ConvolutionProblem& problem, const Target& target,
                                 int most_threads)
    : problem(problem), target(target), thread_bytes((2 * problem.taps + kBlockTokens) * kPitch) {
  const int64_t line_units = CeilDiv(problem.channels, kUnitChannels);
  const int64_t vectors = kUnitChannels * 4 / WidestVectorUnit(target.features).bytes;
  work = {.units = problem.batches * line_units,
          .line_units = line_units,
          .unit_cycles =
              Real(vectors * (problem.tokens + problem.taps) * (problem.taps + kVectorCycles)),
          .chunk_cycles = kChunkCycles + Real(problem.tokens * kTokenCycles)};
  threads = UsefulThreads(Real(work.units) * work.unit_cycles,
                          static_cast<int>(std::min<int64_t>(most_threads, work.units)));
}

std::string ConvolutionPlan::Describe(int threads_used) const {
  using std::to_string;
  return "causal_conv tokens=" + to_string(problem.tokens) +
         " channels=" + to_string(problem.channels) + " taps=" + to_string(problem.taps) +
         (problem.batches == 1 ? "" : " batches=" + to_string(problem.batches)) +
         " types=" + std::string(Name(problem.x.type)) + "," + std::string(Name(problem.w.type)) +
         "," + std::string(Name(problem.out.type)) + " target=" + std::string(target.name) +
         " blocks=" + to_string(kBlockTokens) + "x" + to_string(kBlockChannels) +
         " threads=" + to_string(threads_used);
}

}  // namespace innertile
