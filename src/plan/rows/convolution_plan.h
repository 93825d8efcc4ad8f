// A causal convolution. Its unit is some channels of one batch, with all their tokens, so that a
// state and x may be overwritten as they are read.
#ifndef INNERTILE_PLAN_ROWS_CONVOLUTION_PLAN_H_
#define INNERTILE_PLAN_ROWS_CONVOLUTION_PLAN_H_

#include <string>

#include "model/kernel_abi.h"
#include "model/target.h"
#include "plan/rows/row_array.h"
#include "plan/schedule.h"

namespace innertile {

inline constexpr int64_t kMostTaps = 16;

struct ConvolutionProblem {
  int64_t batches;
  int64_t tokens;
  int64_t channels;
  int64_t taps;
  Activation activation;
  RowArray x, w, bias, out, initial_state, state;
};

struct ConvolutionPlan {
  static constexpr const char* kName = "causal_conv";
  static constexpr int64_t kUnitChannels = 32;
  // A block has a row of scratch for each tap of w and for the bias, and then a window of x: the
  // past, and this many tokens.
  static constexpr int64_t kBlockTokens = 8;
  static constexpr int64_t kBlockChannels = 512;
  static constexpr int64_t kPitch = Pitch(kBlockChannels * sizeof(float));

  ConvolutionPlan(const ConvolutionProblem& problem, const Target& target, int most_threads);
  [[nodiscard]] std::string Describe(int threads_used) const;

  ConvolutionProblem problem;
  const Target& target;
  int64_t thread_bytes;
  Workload work;  // a line is a batch
  int threads;
};

}  // namespace innertile

#endif  // INNERTILE_PLAN_ROWS_CONVOLUTION_PLAN_H_
