// A measured product as the planner sees it, for what looks behind the public interface.
#ifndef INNERTILE_TOOLS_MEASURE_PLANNED_PROBLEM_H_
#define INNERTILE_TOOLS_MEASURE_PLANNED_PROBLEM_H_

#include <optional>

#include "measure/workload.h"
#include "model/public_types.h"
#include "plan/problem.h"

namespace innertile::measure {

inline std::optional<WeightsLayout> PlannedWeights(const Product& product, const Target& target) {
  if (!product.prepacked) return {};
  const BlockFormat* format = FindBlockFormat(product.b);
  return format != nullptr ? BlockWeightsLayout(target, *format, product.k, product.n)
                           : DenseWeightsLayout(target, ElementOf(product.b), product.k, product.n);
}

// `layout` must outlive the result.
inline Problem PlannedProblem(const Product& product, const std::optional<WeightsLayout>& layout) {
  const WeightsLayout* weights = layout ? &*layout : nullptr;
  const auto view = [](innertile_type type, const Storage& storage) {
    return View{ElementOf(type), storage.RowStride(), storage.ColumnStride()};
  };
  return {
      .m = product.m * product.used,
      .n = product.n,
      .k = product.k,
      .a = view(product.a, StorageOfA(product)),
      .b = weights == nullptr ? view(product.b, StorageOfB(product)) : View{weights->element, 0, 0},
      .c = view(ResultType(product), StorageOfC(product)),
      .weights = weights,
      .routed = product.experts > 1,
      .steps = {.has_beta = product.accumulates}};
}

}  // namespace innertile::measure

#endif  // INNERTILE_TOOLS_MEASURE_PLANNED_PROBLEM_H_
