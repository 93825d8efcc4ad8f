// The loops that plan/rows/recurrence_plan.h draws.
#include <bit>
#include <cstring>
#include <limits>

#include "platform/cpu.h"
#include "runtime/rows/row_job.h"

namespace innertile {
namespace {

constexpr auto kForgetting = std::bit_cast<uint32_t>(-std::numeric_limits<float>::infinity());

void Fetch(const Rows& row, int64_t columns) {
  if (row.column_stride != Bytes(row.type)) return;
  for (int64_t offset = 0; offset < columns * row.column_stride; offset += kCacheLine) {
    __builtin_prefetch(row.data + offset, 0, 2);
  }
}

// Takes one block of a head's rows through all the tokens.
class RecurrenceLoop {
 public:
  RecurrenceLoop(const RecurrencePlan& plan, const RowKernels& kernels, int64_t line, Range rows,
                 std::byte* scratch)
      : plan_(plan),
        problem_(plan.problem),
        kernels_(kernels),
        batch_(line / problem_.heads),
        head_(line % problem_.heads),
        rows_(rows),
        scratch_(scratch),
        size_{rows.Size(), problem_.depth},
        decay_columns_(problem_.decays_by_column ? problem_.depth : 1),
        decays_(problem_.decays_by_column ? ByDepth(plan.offsets.column_decays)
                                          : Rows{scratch + plan.offsets.decays, sizeof(float)}),
        values_{scratch + plan.offsets.values, Pitch(plan.block_rows * 4)} {}

  void Run() const {
    const int64_t tokens = problem_.tokens;
    Rows state = OfHead(problem_.initial_state).From(rows_.begin);
    if (plan_.stages_state) {
      kernels_.Stage(state, ByDepth(plan_.offsets.state), size_);
      state = ByDepth(plan_.offsets.state);
    }
    if (tokens == 0) kernels_.Store(state, StateBefore(0), size_);
    const int64_t first_stored = tokens - problem_.snapshots;
    for (int64_t token = 0; token < tokens;) {
      const Range block =
          StageDecays(RangeFrom(token, plan_.block_tokens, std::max(first_stored, token + 1)));
      const Rows stored = StateBefore(tokens - std::max(block.end, first_stored));
      const Rows updated = plan_.stages_state ? state : stored;
      if (Forgets(0)) state = Forget(state, updated);
      Advance(state, updated, block);
      if (plan_.stages_state && block.end >= first_stored) kernels_.Store(updated, stored, size_);
      state = updated;
      token = block.end;
    }
  }

 private:
  [[nodiscard]] Rows ByDepth(int64_t offset) const {
    return {scratch_ + offset, plan_.padded_depth * 4};
  }
  [[nodiscard]] Rows OfHead(const RowArray& array) const { return array.At(batch_, head_); }
  [[nodiscard]] Rows OfKeyHead(const RowArray& array) const {
    return array.At(batch_, problem_.KeyHeadOf(head_));
  }

  // Gives the place of the state as it is before this many last tokens.
  [[nodiscard]] Rows StateBefore(int64_t tokens) const {
    Rows state = OfHead(problem_.state).From(rows_.begin);
    state.data += tokens * problem_.snapshot_stride;
    return state;
  }

  void StageEachToken(const RowArray& array, Range tokens, int64_t offset, float absent) const {
    if (!array.Exists()) {
      std::fill_n(reinterpret_cast<float*>(scratch_ + offset), tokens.Size(), absent);
      return;
    }
    kernels_.Stage(OfHead(array).From(tokens.begin).Transposed(), {scratch_ + offset, 0},
                   {1, tokens.Size()});
  }

  // Stages the logarithms. The result ends before any later token that forgets.
  [[nodiscard]] Range StageDecays(Range tokens) const {
    if (problem_.decays_by_column) {
      kernels_.Stage(OfHead(problem_.log_decay).From(tokens.begin), decays_,
                     {tokens.Size(), problem_.depth});
    } else {
      StageEachToken(problem_.log_decay, tokens, plan_.offsets.decays, 0);
    }
    int64_t count = 1;
    while (count < tokens.Size() && !Forgets(count)) ++count;
    return {tokens.begin, tokens.begin + count};
  }

  [[nodiscard]] std::span<const uint32_t> LogDecayBits(int64_t token) const {
    return {reinterpret_cast<const uint32_t*>(decays_.From(token).data),
            static_cast<size_t>(decay_columns_)};
  }

  [[nodiscard]] bool Forgets(int64_t token) const {
    uint32_t count = 0;
    for (const uint32_t bits : LogDecayBits(token)) count += bits == kForgetting ? 1 : 0;
    return count > 0;
  }

  // Multiplying by zero would leave a NaN as it is.
  [[nodiscard]] Rows Forget(const Rows& from, const Rows& to) const {
    if (from.data != to.data) kernels_.Store(from, to, size_);
    // A NaN in a row has reached its padding too, which has no decay of its own.
    for (int64_t row = 0; row < rows_.Size(); ++row)
      std::memset(to.From(row, problem_.depth).data, 0, (plan_.padded_depth - problem_.depth) * 4);
    const int64_t run = problem_.decays_by_column ? 1 : problem_.depth;
    for (int64_t column = 0; column < decay_columns_; ++column) {
      if (LogDecayBits(0)[column] != kForgetting) continue;
      for (int64_t row = 0; row < rows_.Size(); ++row)
        std::memset(to.From(row, column).data, 0, run * 4);
    }
    return to;
  }

  // A token's values are too far from the last one's for the hardware to foresee them.
  void FetchTokens(Range tokens) const {
    for (int64_t token = tokens.begin; token < tokens.end; ++token) {
      Fetch(OfKeyHead(problem_.q).From(token), problem_.depth);
      Fetch(OfKeyHead(problem_.k).From(token), problem_.depth);
      Fetch(OfHead(problem_.v).From(token, rows_.begin), rows_.Size());
      Fetch(OfHead(problem_.out).From(token, rows_.begin), rows_.Size());
      if (problem_.log_decay.Exists())
        Fetch(OfHead(problem_.log_decay).From(token), decay_columns_);
    }
  }

  void Advance(const Rows& from, const Rows& to, Range tokens) const {
    const RecurrencePlan::Offsets& at = plan_.offsets;
    const RowsSize by_depth = {tokens.Size(), problem_.depth};
    const RowsSize by_rows = {tokens.Size(), rows_.Size()};
    kernels_.Stage(OfKeyHead(problem_.q).From(tokens.begin), ByDepth(at.queries), by_depth);
    kernels_.Stage(OfKeyHead(problem_.k).From(tokens.begin), ByDepth(at.keys), by_depth);
    kernels_.Stage(OfHead(problem_.v).From(tokens.begin, rows_.begin), values_, by_rows);
    StageEachToken(problem_.gain, tokens, at.gains, 1);
    kernels_.Apply(RowOperation::kExp, decays_, decays_,
                   problem_.decays_by_column ? by_depth : RowsSize{1, tokens.Size()});
    const bool decays_keys = problem_.decays_by_column && problem_.recalls;
    if (decays_keys) {
      kernels_.Apply(RowOperation::kMultiply, ByDepth(at.keys), ByDepth(at.recall_keys), by_depth,
                     decays_);
    }

    RecurrenceArgs args = {.state_stride = to.row_stride,
                           .depth = plan_.padded_depth,
                           .tokens = tokens.Size(),
                           .queries = scratch_ + at.queries,
                           .keys = scratch_ + at.keys,
                           .recall_keys = scratch_ + (decays_keys ? at.recall_keys : at.keys),
                           .column_decays = scratch_ + at.column_decays,
                           .key_stride = plan_.padded_depth * 4,
                           .value_stride = values_.row_stride,
                           .decays = reinterpret_cast<const float*>(scratch_ + at.decays),
                           .gains = reinterpret_cast<const float*>(scratch_ + at.gains)};
    auto* const kernel = kernels_.table().Find<RecurrenceFunction>(plan_.kernel);
    const int64_t padded_rows =
        RoundUp(rows_.Size(), RecurrenceRows(WidestVectorUnit(plan_.kernel.needs)));
    for (int64_t row = 0; row < padded_rows; row += RecurrencePlan::kStripRows) {
      args.from = from.From(row).data;
      args.to = to.From(row).data;
      args.rows = std::min(RecurrencePlan::kStripRows, padded_rows - row);
      args.values = values_.From(0, row).data;
      // Each strip fetches for its share of the next block's tokens.
      const auto share = [&](int64_t rows) {
        return tokens.end + tokens.Size() * rows / padded_rows;
      };
      FetchTokens({share(row), std::min(share(row + args.rows), problem_.tokens)});
      kernel(&args);
    }
    const Rows out = OfHead(problem_.out).From(tokens.begin, rows_.begin);
    kernels_.Apply(RowOperation::kScale, values_, out.ArePlain() ? out : values_, by_rows, {},
                   {.first = problem_.scale});
    if (!out.ArePlain()) kernels_.Store(values_, out, by_rows);
  }

  const RecurrencePlan& plan_;
  const RecurrenceProblem& problem_;
  const RowKernels& kernels_;
  int64_t batch_;
  int64_t head_;
  Range rows_;
  std::byte* scratch_;
  RowsSize size_;  // of this block of the state
  int64_t decay_columns_;
  Rows decays_;  // a row for each token
  Rows values_;
};

}  // namespace

void RunUnits(const RecurrencePlan& plan, const RowKernels& kernels, Range units,
              std::byte* scratch) {
  // A state that decays for long would become denormal, which makes some CPUs a hundred times
  // slower.
  const uint32_t mode = FloatMode();
  SetFloatMode(mode | kFlushingDenormals);
  ForEachPiece(units, RecurrencePlan::kStripRows, plan.problem.value_depth, plan.block_rows,
               [&](int64_t line, Range rows) {
                 // The padding joins every sum, and the last head may have left NaN there.
                 if (plan.padded_depth != plan.problem.depth)
                   std::memset(scratch, 0, plan.thread_bytes);
                 RecurrenceLoop(plan, kernels, line, rows, scratch).Run();
               });
  SetFloatMode(mode);
}

}  // namespace innertile
