// What to do for a graph. llama.cpp computes the same graph for token after token, so a plan keeps
// a copy of every tensor that it was made from, and serves while they are unchanged.
#ifndef INNERTILE_INTEGRATIONS_GGML_GRAPH_PLAN_H_
#define INNERTILE_INTEGRATIONS_GGML_GRAPH_PLAN_H_

#include <span>
#include <vector>

#include "ggml/graph/step.h"

namespace innertile::ggml {

class Plan {
 public:
  explicit Plan(std::span<const Tensor* const> nodes);

  // There must be as many nodes as before.
  [[nodiscard]] bool Fits(std::span<const Tensor* const> nodes) const;

  [[nodiscard]] std::span<const Step> steps() const { return steps_; }
  // These are the rows of the first product, or 0 if there is none.
  [[nodiscard]] int64_t tokens() const { return tokens_; }
  // Whether the nodes that are left to ggml would hold up so many threads if one computed them.
  [[nodiscard]] bool LeavesTooMuchForOneOf(int threads) const;

 private:
  void Remember(std::span<const Tensor* const> nodes);

  std::vector<Step> steps_;
  // The nodes come first. Each other tensor follows one that points to it, and so proves it alive.
  std::vector<const Tensor*> tensors_;
  std::vector<std::byte> meanings_;
  int64_t tokens_ = 0;
  double own_cycles_ = 0;
  double left_cycles_ = 0;
};

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_GRAPH_PLAN_H_
