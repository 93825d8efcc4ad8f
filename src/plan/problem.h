// A problem is what the caller asks for: all that a plan may depend on. Addresses and values are
// not part of it.
#ifndef INNERTILE_PLAN_PROBLEM_H_
#define INNERTILE_PLAN_PROBLEM_H_

#include <cstdint>

#include "model/element.h"
#include "model/kernel_abi.h"
#include "model/triangle.h"
#include "plan/weights_layout.h"

namespace innertile {

struct View {
  Element type;
  int64_t row_stride;  // in elements
  int64_t column_stride;

  [[nodiscard]] View Transposed() const { return {type, column_stride, row_stride}; }
};

struct Problem {
  int64_t m;
  int64_t n;
  int64_t k;  // 0 also where alpha is 0
  int64_t batches = 1;
  View a;
  View b;
  View c;
  const WeightsLayout* weights = nullptr;  // stands in for b
  bool routed = false;  // the rows are those of one expert, gathered from all over A
  bool has_alpha = false;
  bool has_beta = false;
  bool has_scale = false;
  bool has_bias = false;
  Activation activation = Activation::kNone;
  bool conjugates_a = false;
  bool conjugates_b = false;
  Triangle triangle = Triangle::kWhole;
  bool has_real_diagonal = false;

  // See plan/composed_plan.h.
  [[nodiscard]] bool IsComposed() const {
    return IsComplex(c.type) || triangle != Triangle::kWhole;
  }
};

}  // namespace innertile

#endif  // INNERTILE_PLAN_PROBLEM_H_
