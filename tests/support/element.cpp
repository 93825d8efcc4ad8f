#include "support/element.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace innertile::test {
namespace {

double PowerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

int ExponentOf(double value) {
  return static_cast<int>((std::bit_cast<uint64_t>(value) >> 52) & 0x7FF) - 1023;
}

// A 16-bit IEEE format. Its magnitudes, in the order of their bits, climb in equal steps that
// double after every 2^kFraction of them; the denormals share the first step.
template <int kFraction>
struct Half {
  static constexpr int kLeastExponent = 2 - (1 << (14 - kFraction));
  static constexpr int kInfinity = 0x7FFF >> kFraction << kFraction;

  static uint16_t Encode(double value) {
    if (std::isnan(value)) return 0x7FFF;
    const int sign = std::signbit(value) ? 0x8000 : 0;
    const int exponent = std::max(ExponentOf(value), kLeastExponent);
    if (exponent > 1 - kLeastExponent) return sign | kInfinity;
    const auto steps = std::lrint(std::abs(value) * PowerOfTwo(kFraction - exponent));
    return sign | (((exponent - kLeastExponent) << kFraction) + steps);
  }

  static double Decode(uint16_t bits) {
    const int magnitude = bits & 0x7FFF;
    const double sign = bits == magnitude ? 1 : -1;
    if (magnitude > kInfinity) return std::numeric_limits<double>::quiet_NaN();
    if (magnitude == kInfinity) return sign * std::numeric_limits<double>::infinity();
    const int doublings = std::max((magnitude >> kFraction) - 1, 0);
    const int steps = magnitude - (doublings << kFraction);
    return sign * steps * PowerOfTwo(kLeastExponent + doublings - kFraction);
  }
};

// E4M3 has no infinity. It rounds to nearest even, and beyond 448, to NaN.
struct Quarter {
  static uint8_t Encode(double value) {
    if (!(std::abs(value) <= 464)) return 0x7F;
    const int exponent = std::max(ExponentOf(value), -6);
    const auto steps = std::lrint(std::abs(value) * PowerOfTwo(3 - exponent));
    return (std::signbit(value) ? 0x80 : 0) | (((exponent + 6) << 3) + steps);
  }

  static double Decode(uint8_t bits) {
    if ((bits & 0x7F) == 0x7F) return std::numeric_limits<double>::quiet_NaN();
    const int exponent = bits >> 3 & 15;
    const double fraction = (bits & 7) / 8.0;
    return (bits < 0x80 ? 1 : -1) *
           (exponent == 0 ? fraction / 64 : (1 + fraction) * PowerOfTwo(exponent - 7));
  }
};

template <typename T>
T Read(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <typename T>
void Write(T value, void* address) {
  std::memcpy(address, &value, sizeof value);
}

struct Facts {
  const char* name;
  int64_t size;
};

// In the order of the type numbers, from INNERTILE_F32.
constexpr std::array<Facts, 9> kFacts = {{{"f32", 4},
                                          {"f64", 8},
                                          {"f16", 2},
                                          {"bf16", 2},
                                          {"i8", 1},
                                          {"u8", 1},
                                          {"i16", 2},
                                          {"i32", 4},
                                          {"f8_e4m3", 1}}};

}  // namespace

std::string TypeName(innertile_type type) { return kFacts.at(type - INNERTILE_F32).name; }
int64_t SizeOf(innertile_type type) { return kFacts.at(type - INNERTILE_F32).size; }
bool IsInteger(innertile_type type) { return type >= INNERTILE_I8 && type <= INNERTILE_I32; }

double Round(innertile_type type, double value) {
  uint64_t bits = 0;
  Store(type, value, &bits);
  return Load(type, &bits);
}

double Load(innertile_type type, const void* address) {
  switch (type) {
    case INNERTILE_F32:
      return Read<float>(address);
    case INNERTILE_F64:
      return Read<double>(address);
    case INNERTILE_F16:
      return Half<10>::Decode(Read<uint16_t>(address));
    case INNERTILE_BF16:
      return Half<7>::Decode(Read<uint16_t>(address));
    case INNERTILE_F8_E4M3:
      return Quarter::Decode(Read<uint8_t>(address));
    case INNERTILE_I8:
      return Read<int8_t>(address);
    case INNERTILE_U8:
      return Read<uint8_t>(address);
    case INNERTILE_I16:
      return Read<int16_t>(address);
    default:
      return Read<int32_t>(address);
  }
}

void Store(innertile_type type, double value, void* address) {
  switch (type) {
    case INNERTILE_F32:
      Write(static_cast<float>(value), address);
      break;
    case INNERTILE_F64:
      Write(value, address);
      break;
    case INNERTILE_F16:
      Write(Half<10>::Encode(value), address);
      break;
    case INNERTILE_BF16:
      Write(Half<7>::Encode(value), address);
      break;
    case INNERTILE_F8_E4M3:
      Write(Quarter::Encode(value), address);
      break;
    case INNERTILE_I8:
    case INNERTILE_U8:
      Write(static_cast<uint8_t>(static_cast<int64_t>(value)), address);
      break;
    case INNERTILE_I16:
      Write(static_cast<uint16_t>(static_cast<int64_t>(value)), address);
      break;
    default:
      Write(static_cast<uint32_t>(static_cast<int64_t>(value)), address);
  }
}

}  // namespace innertile::test
