// An alpha or a beta, in the type that a kernel's store computes in.
#ifndef INNERTILE_RUNTIME_FACTOR_H_
#define INNERTILE_RUNTIME_FACTOR_H_

#include <cstdint>

#include "model/element.h"
#include "model/kernel_abi.h"

namespace innertile {

constexpr Factor FactorOf(double value, Element type) {
  if (type == Element::kF64) return {.f64 = value};
  if (type == Element::kF32) return {.f32 = static_cast<float>(value)};
  return {.i32 = static_cast<int32_t>(static_cast<int64_t>(value))};
}

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_FACTOR_H_
