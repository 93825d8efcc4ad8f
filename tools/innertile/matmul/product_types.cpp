#include "innertile/matmul/product_types.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>
#include <string_view>

namespace innertile::tools {
namespace {

constexpr std::array<innertile_type, 3> kFloats = {INNERTILE_F32, INNERTILE_F16, INNERTILE_BF16};
constexpr std::array<innertile_type, 1> kDoubles = {INNERTILE_F64};
constexpr std::array<innertile_type, 1> kComplexFloats = {INNERTILE_C64};
constexpr std::array<innertile_type, 1> kComplexDoubles = {INNERTILE_C128};
constexpr std::array<innertile_type, 4> kIntegerResults = {INNERTILE_I32, INNERTILE_F32,
                                                           INNERTILE_F16, INNERTILE_BF16};

bool IsFloat(const Operand& operand) { return std::ranges::count(kFloats, operand.type) > 0; }

// As B, it takes an A of any of those.
bool TakesFloats(const Operand& operand) {
  return IsFloat(operand) || operand.IsQuantized() || operand.type == INNERTILE_F8_E4M3;
}

bool FitsInt16(const Operand& operand) {
  const io::ElementType& element = *operand.array.element;
  return element.type == INNERTILE_I16 || (element.bytes == 1 && !TakesFloats(operand));
}

// A NumPy type that A and B can share. A model's tensor stays as it is.
std::string_view CommonType(const Operand& a, const Operand& b) {
  const bool any_float = IsFloat(a) || TakesFloats(b);
  if (FitsInt16(a) && FitsInt16(b)) return "int16";
  if (b.IsTensor()) return TakesFloats(b) ? "float32" : b.array.element->name;
  if (a.array.element->IsComplex() || b.array.element->IsComplex()) {
    const auto fits_c64 = [](const Operand& operand) {
      return operand.type == INNERTILE_C64 || IsFloat(operand) || FitsInt16(operand);
    };
    return fits_c64(a) && fits_c64(b) ? "complex64" : "complex128";
  }
  if (a.type == INNERTILE_F64 || b.type == INNERTILE_F64) return "float64";
  return any_float ? "float32" : "float64";
}

std::string HowToConvert(const Operand& a, const Operand& b) {
  const std::string_view common = CommonType(a, b);
  const auto serves = [&](const Operand& operand) {
    return operand.array.element->name == common ||
           (common == "float32" && (&operand == &b ? TakesFloats(b) : IsFloat(a)));
  };
  const std::string_view which = serves(a)   ? b.argument
                                 : serves(b) ? a.argument
                                             : std::string_view("both");
  return fmt::format("convert {} with .astype(numpy.{})", which, common);
}

}  // namespace

bool IsScaledI8(const Operand& a, const Operand& b) { return IsFloat(a) && b.type == INNERTILE_I8; }

std::span<const innertile_type> ResultTypes(const Operand& a, const Operand& b, bool has_scale) {
  const bool eight_bit = a.type == INNERTILE_I8 || a.type == INNERTILE_U8;
  if (IsFloat(a) && TakesFloats(b)) return kFloats;
  if (IsScaledI8(a, b) && has_scale) return kFloats;
  if (a.type == INNERTILE_F64 && b.type == INNERTILE_F64) return kDoubles;
  if (a.type == INNERTILE_C64 && b.type == INNERTILE_C64) return kComplexFloats;
  if (a.type == INNERTILE_C128 && b.type == INNERTILE_C128) return kComplexDoubles;
  if (a.type == INNERTILE_I16 && b.type == INNERTILE_I16) return kIntegerResults;
  if (eight_bit && b.type == INNERTILE_I8) return kIntegerResults;

  std::string way_out = "no kernel takes these types; " + HowToConvert(a, b);
  if (IsScaledI8(a, b)) {
    way_out = "8-bit weights need their column scales; give --scale";
  } else if (b.IsTensor() && a.array.element->IsComplex()) {
    way_out = "a model's tensor takes only real numbers";
  } else if (a.type == INNERTILE_F8_E4M3) {
    way_out = "f8_e4m3 can be only the second operand";
  } else if (b.IsTensor() && b.type == INNERTILE_I32) {
    way_out = "i32 is a type of results only";
  }
  throw std::runtime_error(
      fmt::format("cannot multiply {} by {}: {}", a.WithType(), b.WithType(), way_out));
}

}  // namespace innertile::tools
