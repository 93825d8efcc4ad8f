#include "support/dequantize.h"

#include <array>
#include <cmath>
#include <stdexcept>

#include "support/element.h"

namespace innertile::test {
namespace {

double ValueOf(innertile_type format, const std::byte* block, int i) {
  const auto byte = [&](int offset) { return std::to_integer<int>(block[offset]); };
  const auto half = [&](int offset) { return Load(INNERTILE_F16, block + offset); };
  const auto nibble = [&](int first) { return byte(first + (i % 16)) >> (i / 16 * 4) & 15; };
  const auto fifth_bit = [&](int first) { return (byte(first + (i / 8)) >> (i % 8) & 1) * 16; };
  constexpr std::array kIq4 = {-127, -104, -83, -65, -49, -35, -22, -10,
                               1,    13,   25,  38,  53,  69,  89,  113};
  constexpr std::array kE2M1 = {0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
  switch (format) {
    case INNERTILE_Q4_0:
      return half(0) * (nibble(2) - 8);
    case INNERTILE_Q4_1:
      return (half(0) * nibble(4)) + half(2);
    case INNERTILE_Q5_0:
      return half(0) * (nibble(6) + fifth_bit(2) - 16);
    case INNERTILE_Q5_1:
      return (half(0) * (nibble(8) + fifth_bit(4))) + half(2);
    case INNERTILE_Q8_0:
      return half(0) * static_cast<int8_t>(byte(2 + i));
    case INNERTILE_IQ4_NL:
      return half(0) * kIq4[nibble(2)];
    case INNERTILE_MXFP4:
      return std::ldexp(kE2M1[nibble(1) % 8] * (nibble(1) < 8 ? 1 : -1), byte(0) - 127);
    default:
      throw std::invalid_argument("this is no format of 32 weights");
  }
}

}  // namespace

std::vector<double> Dequantize(innertile_type format, const std::byte* blocks, int64_t count) {
  std::vector<double> values(count);
  for (int64_t i = 0; i < count; ++i) {
    values[i] = ValueOf(format, blocks + (i / 32 * innertile_type_block_bytes(format)),
                        static_cast<int>(i % 32));
  }
  return values;
}

}  // namespace innertile::test
