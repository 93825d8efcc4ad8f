#include "ggml/nodes/convolution.h"

#include "ggml/service.h"

namespace innertile::ggml {

std::optional<Convolution> ConvolutionOf(const Tensor& node) {
  constexpr int64_t kMostTaps = 16;  // that innertile_causal_conv() takes
  const Operation& operation = TheOperations().convolution;
  if (TheOperations().Of(node) != &operation || !TheService().Takes(operation, node))
    return std::nullopt;
  const Array x = ArrayOf(node.sources()[0]);
  const Array w = ArrayOf(node.sources()[1]);
  const Array out = ArrayOf(&node);
  const int64_t past = w.sizes[0] - 1;
  const bool is_served = x.type == INNERTILE_F32 && x.IsWalkable() && w.IsFloat() &&
                         w.IsWalkable() && out.type == INNERTILE_F32 && out.IsWalkable() &&
                         past < kMostTaps &&
                         out.sizes == Extents{x.sizes[1], x.sizes[0] - past, x.sizes[2], 1};
  if (!is_served) return std::nullopt;
  return Convolution{x.Slice(0, 0, past),      x.Slice(0, past, out.sizes[1]), w, out, {},
                     node.sources()[1]->name()};
}

innertile_status Run(const Convolution& convolution, const Threads& threads) {
  const auto& [past, tokens, w, out, kept, name] = convolution;
  innertile_causal_conv_problem problem = innertile_causal_conv_problem_init();
  problem.batches = out.sizes[2];
  problem.tokens = out.sizes[1];
  problem.channels = out.sizes[0];
  problem.taps = w.sizes[0];
  problem.x = tokens.Swapped(0, 1).Swapped(2, 3).Input();
  problem.w = w.Input();
  problem.out = out.Swapped(2, 3).Output();
  problem.initial_state = past.Swapped(2, 3).Input();
  problem.state = kept.Swapped(2, 3).Output();
  problem.name = name;
  threads.LendTo(problem);
  return innertile_causal_conv(&problem);
}

}  // namespace innertile::ggml
