// The entry points for linear attention, and the checks of its arguments.
#include <cmath>

#include "api/checked_state.h"
#include "api/current.h"
#include "api/entry_points.h"
#include "runtime/rows/row_job.h"

namespace innertile {
namespace {

constexpr std::string_view kName = "linear attention";

class CheckedRecurrence {
 public:
  using Plan = RecurrencePlan;
  using Job = RowJob<Plan>;
  static constexpr bool kMayUseAmx = false;

  explicit CheckedRecurrence(const innertile_linear_attention_problem* problem) {
    const Current current(problem, "problem");
    const innertile_linear_attention_problem& given = *current;
    CheckNumbers(given);
    name_ = given.name;
    const int64_t key_heads = CheckedDivisor(given.key_heads, "key_heads", given.heads, "heads");
    const auto of_tokens = [&](const innertile_heads_input& array, std::string_view name,
                               int64_t heads, int64_t columns, Memory& memory) {
      return CheckedRows(array, name, {given.batches, heads, given.tokens, columns}, memory, kName);
    };
    const auto if_given = [&](const innertile_heads_input& array, std::string_view name,
                              int64_t columns, Memory& memory) {
      return array.data == nullptr ? RowArray{}
                                   : of_tokens(array, name, given.heads, columns, memory);
    };
    const bool recalls = given.beta.data != nullptr;
    const bool by_column = given.decays_by_column != 0 && given.log_decay.data != nullptr;
    state_ = CheckedState(given.state, given.initial_state,
                          {given.batches, given.heads, given.value_depth, given.depth}, true);
    auto& [v, q, k, log_decay, gain] = inputs_;
    problem_ = {
        .batches = given.batches,
        .heads = given.heads,
        .tokens = given.tokens,
        .depth = given.depth,
        .value_depth = given.value_depth,
        .key_heads = key_heads,
        .cycles_key_heads = given.cycles_key_heads != 0,
        .recalls = recalls,
        .decays_by_column = by_column,
        .scale = std::isnan(given.scale) ? static_cast<float>(1 / std::sqrt(Real(given.depth)))
                                         : given.scale,
        .q = of_tokens(given.q, "q", key_heads, given.depth, q),
        .k = of_tokens(given.k, "k", key_heads, given.depth, k),
        .v = of_tokens(given.v, "v", given.heads, given.value_depth, v),
        .log_decay = if_given(given.log_decay, "log_decay", by_column ? given.depth : 1, log_decay),
        .gain =
            recalls ? if_given(given.beta, "beta", 1, gain) : if_given(given.step, "step", 1, gain),
        .out = of_tokens(AsInput(given.out), "out", given.heads, given.value_depth, out_),
        .initial_state = state_.initial,
        .state = state_.state,
        .snapshots = std::clamp<int64_t>(given.tokens - 1, 0, given.snapshots)};
    out_.footprint.RequireDistinctElements("out");
    if (problem_.snapshots == 0) return;
    Footprint& states = state_.memory.footprint;
    states.AddDimension(problem_.snapshots + 1, given.snapshot_stride, "problem",
                        "snapshot_stride");
    states.RequireDistinctElements("state");
    if (!states.IsEmpty())
      problem_.snapshot_stride = given.snapshot_stride * int64_t{sizeof(float)};
  }

  [[nodiscard]] const RecurrenceProblem& problem() const { return problem_; }
  [[nodiscard]] bool WritesNothing() const {
    return state_.memory.footprint.IsEmpty() || (problem_.tokens == 0 && state_.IsInPlace());
  }

  [[nodiscard]] CallRecord Call() const {
    if (WritesNothing()) return {};
    for (const Memory& input : inputs_) input.RequirePresent();
    out_.RequirePresent();
    out_.RequireApart(std::span(inputs_).subspan(AreTheSame(problem_.out, problem_.v) ? 1 : 0));
    state_.CheckAddresses(out_, inputs_);
    return {name_,
            0,
            problem_.batches * problem_.heads * problem_.tokens,
            problem_.value_depth,
            problem_.depth,
            Plan::kName};
  }

  void RequireApart(const Memory& scratch) const {
    scratch.RequireApart(inputs_);
    scratch.RequireApart(out_);
    state_.RequireApartFrom(scratch);
  }

 private:
  static void CheckNumbers(const innertile_linear_attention_problem& given) {
    CheckCounts({{"batches", given.batches},
                 {"heads", given.heads},
                 {"tokens", given.tokens},
                 {"depth", given.depth},
                 {"value_depth", given.value_depth},
                 {"snapshots", given.snapshots}});
    Require(given.depth > 0, "depth is 0; it must be at least 1");
    RequireAtMost(kDeepestRecurrence, "depth", given.depth, kName);
    RequireAtMost(kDeepestRecurrence, "value_depth", given.value_depth, kName);
    Require(!std::isinf(given.scale), "scale is infinite");
    Require(
        given.beta.data == nullptr || given.step.data == nullptr,
        "beta and step are both given; the delta rule takes beta, and the others may take step");
  }

  RecurrenceProblem problem_;
  const char* name_;
  std::array<Memory, 5> inputs_;  // v is first
  Memory out_;
  CheckedState state_;
};

}  // namespace
}  // namespace innertile

using Entry = innertile::EntryPoints<innertile::CheckedRecurrence>;

innertile_status innertile_linear_attention(const innertile_linear_attention_problem* problem) {
  return Entry::Run(problem);
}

innertile_status innertile_linear_attention_explain(
    const innertile_linear_attention_problem* problem, const char** text) {
  return Entry::Explain(problem, text);
}

innertile_status innertile_linear_attention_job_size(
    const innertile_linear_attention_problem* problem, size_t* bytes) {
  return Entry::JobSize(problem, bytes);
}

innertile_status innertile_linear_attention_job_prepare(
    const innertile_linear_attention_problem* problem, void* scratch, size_t bytes,
    innertile_job** job) {
  return Entry::PrepareJob(problem, scratch, bytes, job, "innertile_linear_attention_job_size");
}
