// Lanes are channels. Tokens pass through a window in the scratch, behind the last few before them.
#include <cstring>

#include "runtime/rows/row_job.h"

namespace innertile {
namespace {

constexpr std::array kActivationSteps = {RowOperation::kStore, RowOperation::kRelu,
                                         RowOperation::kGelu, RowOperation::kGeluTanh,
                                         RowOperation::kSilu};

void Convolve(const ConvolutionProblem& problem, const RowKernels& kernels, int64_t batch,
              Range channels, std::byte* scratch) {
  constexpr int64_t kPitch = ConvolutionPlan::kPitch;
  const int64_t past = problem.taps - 1;
  const int64_t width = channels.Size();
  const auto by_tokens = [&](const RowArray& array) {
    return array.At(batch, 0).From(0, channels.begin);
  };
  const auto by_taps = [&](const RowArray& array) {
    return array.At(batch, 0).From(channels.begin).Transposed();
  };
  const Rows w = {scratch, kPitch};
  const Rows bias = {w.From(problem.taps).data, 0};
  const Rows window = w.From(problem.taps + 1);

  kernels.Stage(by_taps(problem.w), w, {problem.taps, width});
  if (problem.bias.Exists()) kernels.Stage(by_tokens(problem.bias), bias, {1, width});
  if (problem.initial_state.Exists()) {
    kernels.Stage(by_taps(problem.initial_state), window, {past, width});
  } else {
    std::memset(window.data, 0, past * kPitch);
  }

  const RowOperation last_step = kActivationSteps[static_cast<size_t>(problem.activation)];
  for (int64_t token = 0; token < problem.tokens; token += ConvolutionPlan::kBlockTokens) {
    const RowsSize size = {std::min(ConvolutionPlan::kBlockTokens, problem.tokens - token), width};
    const Rows out = by_tokens(problem.out).From(token);
    kernels.Stage(by_tokens(problem.x).From(token), window.From(past), size);
    // A token's sum takes the place of the oldest value in it, which no later token needs.
    kernels.Apply(RowOperation::kConvolve, window, window, size, w, {.count = problem.taps});
    if (problem.bias.Exists()) kernels.Apply(RowOperation::kAdd, window, window, size, bias);
    kernels.Apply(last_step, window, out.ArePlain() ? out : window, size);
    if (!out.ArePlain()) kernels.Store(window, out, size);
    kernels.Store(window.From(size.rows), window, {past, width});
  }
  if (problem.state.Exists()) kernels.Store(window, by_taps(problem.state), {past, width});
}

}  // namespace

void RunUnits(const ConvolutionPlan& plan, const RowKernels& kernels, Range units,
              std::byte* scratch) {
  ForEachPiece(units, ConvolutionPlan::kUnitChannels, plan.problem.channels,
               ConvolutionPlan::kBlockChannels, [&](int64_t batch, Range channels) {
                 Convolve(plan.problem, kernels, batch, channels, scratch);
               });
}

}  // namespace innertile
