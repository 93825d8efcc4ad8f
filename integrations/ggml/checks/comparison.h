// Computes a tiny graph with and without the plug-in, and serves its operation if the two agree.
#ifndef INNERTILE_INTEGRATIONS_GGML_CHECKS_COMPARISON_H_
#define INNERTILE_INTEGRATIONS_GGML_CHECKS_COMPARISON_H_

#include "ggml/abi/operations.h"

namespace innertile::ggml {

// A check makes nodes of one operation and compares them. Each parameter and source should be
// strong enough that another meaning for it would show.
class Comparison : public Trial {
 public:
  explicit Comparison(const Operation& operation) : operation_(operation) {}

  [[nodiscard]] const Operation& operation() const { return operation_; }

  // Computes `theirs` without the plug-in and `ours` with it. Throws if they differ.
  void Compare(Tensor* theirs, Tensor* ours);
  void Compare(Tensor* node) { Compare(node, node); }

 private:
  const Operation& operation_;
};

using Check = void(Comparison&);

// The first throws the reason if the check fails.
void Admit(const Operation& operation, Check* check);
void AdmitOrSayWhyNot(const Operation& operation, Check* check);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_CHECKS_COMPARISON_H_
