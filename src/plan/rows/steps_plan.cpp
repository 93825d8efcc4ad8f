#include "plan/rows/steps_plan.h"

#include <algorithm>
#include <utility>

namespace innertile {
namespace {

// A block, its source and its operand together fill three quarters of the smallest L1.
constexpr int64_t kBlockValues = 2048;
// A transposed array is read in runs as long as a block is tall, so such a block is squarer.
constexpr int64_t kTransposedBlockColumns = 128;
// A shorter row leaves most of each vector empty.
constexpr int64_t kShortRow = 8;
// A vector takes about this long to come from another core's cache, or to go there.
constexpr int kMovingCycles = 4;
constexpr int kRowCycles = 10;

template <typename Problem, typename Visit>
void ForEachArray(Problem& problem, const Visit& visit) {
  visit(problem.x);
  visit(problem.out);
  for (RowStep& step : problem.steps) {
    if (step.operand.Exists()) visit(step.operand);
    if (step.weight.Exists()) visit(step.weight);
  }
}

bool NeedsWholeRows(const StepsProblem& problem) {
  return std::ranges::any_of(
      problem.steps, [](const RowStep& step) { return InfoOf(step.operation).needs_whole_rows; });
}

bool KeepsItsColumns(const StepsProblem& problem) {
  return NeedsWholeRows(problem) || std::ranges::any_of(problem.steps, [](const RowStep& step) {
           return step.weight.Exists();
         });
}

void Exchange(StepsProblem& problem, int first, int second) {
  std::swap(problem.sizes[first], problem.sizes[second]);
  ForEachArray(problem,
               [&](RowArray& array) { std::swap(array.strides[first], array.strides[second]); });
}

bool Continues(const StepsProblem& problem, int inner, int outer) {
  bool continues = true;
  ForEachArray(problem, [&](const RowArray& array) {
    continues &= array.strides[outer] == array.strides[inner] * problem.sizes[inner];
  });
  return continues;
}

}  // namespace

void StepsProblem::Simplify() {
  const bool keeps_columns = KeepsItsColumns(*this);
  int inner = keeps_columns ? kRows : kColumns;
  for (int outer = inner + 1; outer <= kBatches; ++outer) {
    if (sizes[outer] == 1) continue;
    if (sizes[inner] > 1 && Continues(*this, inner, outer)) {
      sizes[inner] *= std::exchange(sizes[outer], 1);
      continue;
    }
    if (sizes[inner] > 1) ++inner;
    Exchange(*this, inner, outer);
  }
  if (keeps_columns) return;
  const bool out_is_transposed = out.strides[kRows] == Bytes(out.type);
  if (sizes[kRows] >= kShortRow && (sizes[kColumns] < kShortRow || out_is_transposed)) {
    Exchange(*this, kColumns, kRows);
  }
}

StepsPlan::StepsPlan(const StepsProblem& problem, const Target& target, int most_threads)
    : problem(problem), target(target) {
  const auto [columns, rows, heads, batches] = problem.sizes;
  bool is_transposed = false;
  int vector_cycles = 0;
  ForEachArray(problem, [&](const RowArray& array) {
    is_transposed |= array.strides[kColumns] > kCacheLine;
    vector_cycles += kMovingCycles;
  });
  for (const RowStep& step : problem.steps) vector_cycles += InfoOf(step.operation).cycles;

  const int64_t widest = is_transposed ? kTransposedBlockColumns : kBlockValues;
  block_columns = NeedsWholeRows(problem) ? columns : EvenPart(columns, widest, kCacheLine);
  block_columns = std::min(block_columns, columns);
  block_rows = std::clamp<int64_t>(kBlockValues / RoundUp(block_columns, 16), 1, rows);
  pitch = Pitch(block_columns * 4);
  thread_bytes = 2 * block_rows * pitch;
  const int64_t vectors = CeilDiv(block_columns * 4, WidestVectorUnit(target.features).bytes);
  work = {.units = batches * heads * CeilDiv(rows, block_rows) * CeilDiv(columns, block_columns),
          .line_units = 1,
          .unit_cycles = Real(block_rows * (vectors * vector_cycles + kRowCycles)),
          .chunk_cycles = kChunkCycles};
  threads = UsefulThreads(Real(work.units) * work.unit_cycles,
                          static_cast<int>(std::min<int64_t>(most_threads, work.units)));
}

std::string StepsPlan::Describe(int threads_used) const {
  using std::to_string;
  const auto [columns, rows, heads, batches] = problem.sizes;
  std::string steps;
  for (const RowStep& step : problem.steps) steps += std::string(InfoOf(step.operation).name) + ",";
  return "rows rows=" + to_string(batches * heads * rows) + " columns=" + to_string(columns) +
         " steps=" + steps + "store types=" + std::string(Name(problem.x.type)) + "," +
         std::string(Name(problem.out.type)) + " target=" + std::string(target.name) +
         " blocks=" + to_string(block_rows) + "x" + to_string(block_columns) +
         " threads=" + to_string(threads_used);
}

}  // namespace innertile
