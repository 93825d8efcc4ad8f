// The entry points for the causal convolution, and the checks of its arguments.
#include "api/checked_state.h"
#include "api/current.h"
#include "api/entry_points.h"
#include "runtime/rows/row_job.h"

namespace innertile {
namespace {

constexpr std::string_view kName = "a causal convolution";

class CheckedConvolution {
 public:
  using Plan = ConvolutionPlan;
  using Job = RowJob<Plan>;
  static constexpr bool kMayUseAmx = false;

  explicit CheckedConvolution(const innertile_causal_conv_problem* problem) {
    const Current current(problem, "problem");
    const innertile_causal_conv_problem& given = *current;
    CheckCounts({{"batches", given.batches},
                 {"tokens", given.tokens},
                 {"channels", given.channels},
                 {"taps", given.taps}});
    Require(given.taps > 0, "taps is 0; it must be at least 1");
    RequireAtMost(kMostTaps, "taps", given.taps, kName);
    Require(given.activation >= 0 && given.activation <= INNERTILE_ACTIVATION_SILU,
            "activation is ", given.activation, ", which is no activation");
    name_ = given.name;
    state_ = CheckedState(given.state, given.initial_state,
                          {given.batches, 1, given.channels, given.taps - 1},
                          given.state.data != nullptr);
    const HeadsShape by_tokens = {given.batches, 1, given.tokens, given.channels};
    auto& [x, w, bias] = inputs_;
    problem_ = {.batches = given.batches,
                .tokens = given.tokens,
                .channels = given.channels,
                .taps = given.taps,
                .activation = static_cast<Activation>(given.activation),
                .x = CheckedRows(given.x, "x", by_tokens, x, kName),
                .w = CheckedRows(given.w, "w", {1, 1, given.channels, given.taps}, w, kName),
                .out = CheckedRows(AsInput(given.out), "out", by_tokens, out_, kName),
                .initial_state = state_.initial,
                .state = state_.state};
    if (given.bias.data != nullptr) {
      problem_.bias = CheckedRows(given.bias, "bias", {1, 1, 1, given.channels}, bias, kName);
    }
    out_.footprint.RequireDistinctElements("out");
  }

  [[nodiscard]] const ConvolutionProblem& problem() const { return problem_; }
  [[nodiscard]] bool WritesNothing() const {
    return out_.footprint.IsEmpty() && (state_.memory.footprint.IsEmpty() || state_.IsInPlace());
  }

  [[nodiscard]] CallRecord Call() const {
    if (WritesNothing()) return {};
    for (const Memory& input : inputs_) input.RequirePresent();
    out_.RequirePresent();
    out_.RequireApart(std::span(inputs_).subspan(AreTheSame(problem_.out, problem_.x) ? 1 : 0));
    state_.CheckAddresses(out_, inputs_);
    return {name_,         0,          problem_.batches * problem_.tokens, problem_.channels,
            problem_.taps, Plan::kName};
  }

  void RequireApart(const Memory& scratch) const {
    scratch.RequireApart(inputs_);
    scratch.RequireApart(out_);
    state_.RequireApartFrom(scratch);
  }

 private:
  ConvolutionProblem problem_;
  const char* name_;
  std::array<Memory, 3> inputs_;  // x is first
  Memory out_;
  CheckedState state_;
};

}  // namespace
}  // namespace innertile

using Entry = innertile::EntryPoints<innertile::CheckedConvolution>;

innertile_status innertile_causal_conv(const innertile_causal_conv_problem* problem) {
  return Entry::Run(problem);
}

innertile_status innertile_causal_conv_explain(const innertile_causal_conv_problem* problem,
                                               const char** text) {
  return Entry::Explain(problem, text);
}

innertile_status innertile_causal_conv_job_size(const innertile_causal_conv_problem* problem,
                                                size_t* bytes) {
  return Entry::JobSize(problem, bytes);
}

innertile_status innertile_causal_conv_job_prepare(const innertile_causal_conv_problem* problem,
                                                   void* scratch, size_t bytes,
                                                   innertile_job** job) {
  return Entry::PrepareJob(problem, scratch, bytes, job, "innertile_causal_conv_job_size");
}
