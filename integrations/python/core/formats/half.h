// An f16, as blocks store their scales. _Float16 cannot serve: on Windows, Clang and MinGW's
// runtime pass it in different registers.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_FORMATS_HALF_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_FORMATS_HALF_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace innertile::python {

struct Half {
  uint16_t bits;

  // The least f16 that is not below `magnitude`, or else the greatest that is finite.
  static Half Covering(float magnitude) {
    magnitude = std::min(65504.0F, magnitude);
    const int exponent = std::max(-14, (std::bit_cast<int32_t>(magnitude) >> 23) - 127);
    // These include a normal number's leading one, which adds 1 to the exponent's field.
    const auto units = static_cast<int>(std::ceil(std::ldexp(magnitude, 10 - exponent)));
    return {static_cast<uint16_t>(((exponent + 14) << 10) + units)};
  }

  explicit operator float() const {
    const uint32_t exponent = bits >> 10U & 31U;
    const uint32_t fraction = bits & 1023U;
    const uint32_t wide_exponent = exponent == 31 ? 255 : exponent + 127 - 15;
    const float magnitude = exponent == 0
                                ? static_cast<float>(fraction) * 0x1p-24F
                                : std::bit_cast<float>(wide_exponent << 23U | fraction << 13U);
    return std::bit_cast<float>((bits & 0x8000U) << 16U | std::bit_cast<uint32_t>(magnitude));
  }
};

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_FORMATS_HALF_H_
