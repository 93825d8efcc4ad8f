// The types that one matrix element can have.
#ifndef INNERTILE_MODEL_ELEMENT_H_
#define INNERTILE_MODEL_ELEMENT_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace innertile {

// The values are those of the C interface's constants.
enum class Element : uint8_t {
  kNone,
  kF32,
  kF64,
  kF16,
  kBF16,
  kI8,
  kU8,
  kI16,
  kI32,
  kF8,
  kC64,
  kC128
};

struct ElementInfo {
  std::string_view name;
  std::string_view numpy_name;
  int bytes;
  bool is_float;
};

inline constexpr std::array<ElementInfo, 12> kElements = {{
    {"none", "none", 0, false},
    {"f32", "float32", 4, true},
    {"f64", "float64", 8, true},
    {"f16", "float16", 2, true},
    {"bf16", "bfloat16", 2, true},
    {"i8", "int8", 1, false},
    {"u8", "uint8", 1, false},
    {"i16", "int16", 2, false},
    {"i32", "int32", 4, false},
    {"f8_e4m3", "float8_e4m3fn", 1, true},
    {"c64", "complex64", 8, true},
    {"c128", "complex128", 16, true},
}};

constexpr std::string_view Name(Element type) { return kElements[static_cast<size_t>(type)].name; }
constexpr int Bytes(Element type) { return kElements[static_cast<size_t>(type)].bytes; }
constexpr bool IsFloat(Element type) { return kElements[static_cast<size_t>(type)].is_float; }

// A complex number is two parts, the real one first. No kernel knows of them.
constexpr bool IsComplex(Element type) { return type == Element::kC64 || type == Element::kC128; }
constexpr int Parts(Element type) { return IsComplex(type) ? 2 : 1; }
constexpr Element PartType(Element type) {
  if (!IsComplex(type)) return type;
  return type == Element::kC64 ? Element::kF32 : Element::kF64;
}

// The type that products of this type are summed in.
constexpr Element Accumulator(Element type) {
  if (type == Element::kF64 || IsComplex(type)) return type;
  return IsFloat(type) ? Element::kF32 : Element::kI32;
}

// The type of alpha, beta, scale and bias, and of the arithmetic on them.
constexpr Element EpilogueType(Element result) { return Accumulator(result); }

}  // namespace innertile

#endif  // INNERTILE_MODEL_ELEMENT_H_
