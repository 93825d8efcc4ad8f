#include "common/named_problem.h"

#include <fmt/core.h>

#include <stdexcept>

#include "common/text.h"
#include "model/public_types.h"

namespace innertile::tools {

const Target& ParseTarget(std::string_view text) {
  const Target* target = FindTarget(Lowercase(text));
  if (target == nullptr) {
    throw std::runtime_error(
        fmt::format("unknown target '{}'; the targets are {}", text, TargetNames()));
  }
  return *target;
}

NamedProblem MakeProblem(const OperandTypes& types, const Shape& shape, const Target& target,
                         bool packed) {
  const auto [m, n, k] = shape;
  if (m == 0 || n == 0) throw std::runtime_error("the result is empty, so there is no plan");
  const auto area = [](int64_t rows, int64_t columns) {
    return static_cast<double>(rows) * static_cast<double>(columns);
  };
  if (std::max({area(m, n), area(m, k), area(k, n)}) > 0x1p52) {
    throw std::runtime_error("the shape is too large for any address space");
  }
  NamedProblem named = {.problem = {.m = m,
                                    .n = n,
                                    .k = k,
                                    .a = {ElementOf(types.a), k, 1},
                                    .b = {ElementOf(types.b), n, 1},
                                    .c = {ElementOf(types.c), n, 1}}};
  if (IsBlockFormat(types.b)) {
    const BlockFormat& format = *FindBlockFormat(types.b);
    if (k % format.values != 0) {
      throw std::runtime_error(fmt::format("K is {}, which is no multiple of {}'s block of {}", k,
                                           format.name, format.values));
    }
    named.weights = std::make_unique<WeightsLayout>(BlockWeightsLayout(target, format, k, n));
  } else if (packed) {
    named.weights =
        std::make_unique<WeightsLayout>(DenseWeightsLayout(target, ElementOf(types.b), k, n));
  }
  named.problem.weights = named.weights.get();
  return named;
}

}  // namespace innertile::tools
