#include "plan/rows/recurrence_plan.h"

#include <algorithm>
#include <utility>

namespace innertile {
namespace {

// Beside these, L1 holds a strip. The state takes half of the smallest L2.
constexpr int64_t kTokenBlockBytes = 16 * kKiB;
constexpr int64_t kMostBlockTokens = 32;
constexpr int64_t kStateBlockBytes = 128 * kKiB;

// Rows of a state that straddle cache lines are slow, so a call with this many tokens copies them.
constexpr int64_t kTokensThatRepayAligning = 16;

// Reading a vector of the state from memory and writing it back takes about this long.
constexpr int64_t kColdVectorCycles = 10;

bool IsAligned(const RowArray& array, int64_t bytes) {
  return reinterpret_cast<uintptr_t>(array.data) % bytes == 0 && array.strides[kRows] % bytes == 0;
}

}  // namespace

RecurrencePlan::RecurrencePlan(const RecurrenceProblem& problem, const Target& target,
                               int most_threads)
    : problem(problem),
      target(target),
      kernel{WidestVectorUnit(target.features).needs, problem.recalls, problem.decays_by_column},
      padded_depth(RoundUp(problem.depth, kRecurrenceDepthStep)) {
  const VectorUnit& unit = WidestVectorUnit(target.features);
  const int64_t row_bytes = padded_depth * 4;
  block_rows = EvenPart(problem.value_depth, kStateBlockBytes / row_bytes, kStripRows);
  const int64_t token_bytes = (problem.decays_by_column ? 4 : 2) * row_bytes;
  block_tokens = std::clamp<int64_t>(kTokenBlockBytes / token_bytes, 2, kMostBlockTokens);

  const RowArray& initial = problem.initial_state;
  const bool kernels_can_reach = problem.state.IsPlain() && initial.IsPlain() &&
                                 padded_depth == problem.depth &&
                                 initial.strides[kRows] == problem.state.strides[kRows] &&
                                 problem.value_depth % RecurrenceRows(unit) == 0;
  stages_state =
      !kernels_can_reach || problem.tokens == 0 ||
      (problem.tokens >= kTokensThatRepayAligning && !IsAligned(problem.state, unit.bytes));

  thread_bytes = 0;
  const auto take = [&](int64_t bytes) {
    return std::exchange(thread_bytes, thread_bytes + RoundUp(bytes, kCacheLine));
  };
  const int64_t key_bytes = block_tokens * row_bytes;
  offsets = {.queries = take(key_bytes),
             .keys = take(key_bytes),
             .column_decays = take(problem.decays_by_column ? key_bytes : 0),
             .recall_keys = take(problem.decays_by_column ? key_bytes : 0),
             .values = take(block_tokens * Pitch(block_rows * 4)),
             .decays = take(block_tokens * 4),
             .gains = take(block_tokens * 4),
             .state = take(block_rows * row_bytes)};

  const int64_t vectors = row_bytes / unit.bytes;
  const int64_t line_units = CeilDiv(problem.value_depth, kStripRows);
  // Two multipliers take a vector's three or four instructions.
  const double token_cycles = problem.recalls ? 2 : 1.5;
  work = {.units = problem.batches * problem.heads * line_units,
          .line_units = line_units,
          .unit_cycles = Real(kStripRows * vectors) *
                         (Real(problem.tokens) * token_cycles + kColdVectorCycles),
          .chunk_cycles = kChunkCycles + Real(problem.tokens * 2 * vectors * kColdVectorCycles)};
  threads = UsefulThreads(Real(work.units) * work.unit_cycles,
                          static_cast<int>(std::min<int64_t>(most_threads, work.units)));
}

std::string RecurrencePlan::Describe(int threads_used) const {
  using std::to_string;
  const auto type = [](const RowArray& array) { return std::string(Name(array.type)); };
  const char* decay = problem.decays_by_column ? "column" : "head";
  return "linear_attention tokens=" + to_string(problem.tokens) +
         " heads=" + to_string(problem.heads) + "/" + to_string(problem.key_heads) +
         " depth=" + to_string(problem.depth) + "/" + to_string(problem.value_depth) +
         (problem.batches == 1 ? "" : " batches=" + to_string(problem.batches)) +
         " types=" + type(problem.q) + "," + type(problem.k) + "," + type(problem.v) + "," +
         type(problem.out) + " target=" + std::string(target.name) +
         " rule=" + (problem.recalls ? "delta" : "plain") +
         " decay=" + (problem.log_decay.Exists() ? decay : "none") +
         " blocks=" + to_string(block_tokens) + "x" + to_string(block_rows) +
         " state=" + (stages_state ? "staged" : "in_place") + " threads=" + to_string(threads_used);
}

}  // namespace innertile
