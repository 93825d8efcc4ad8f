#include "common/arguments.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "common/text.h"
#include "model/public_types.h"

namespace innertile::tools {
namespace {

constexpr std::array<std::string_view, 5> kSeparators = {"x", "X", "×", "*", ","};
constexpr std::array<std::string_view, 4> kSpaces = {" ", "\t", "\r", "\u00a0"};

constexpr auto kTypeAliases = std::to_array<std::pair<std::string_view, innertile_type>>({
    {"fp32", INNERTILE_F32},
    {"float", INNERTILE_F32},
    {"single", INNERTILE_F32},
    {"fp64", INNERTILE_F64},
    {"double", INNERTILE_F64},
    {"fp16", INNERTILE_F16},
    {"half", INNERTILE_F16},
    {"s8", INNERTILE_I8},
    {"s16", INNERTILE_I16},
    {"s32", INNERTILE_I32},
});

template <size_t kCount>
bool SkipOne(std::string_view& text, const std::array<std::string_view, kCount>& tokens) {
  for (const std::string_view token : tokens) {
    if (text.starts_with(token)) {
      text.remove_prefix(token.size());
      return true;
    }
  }
  return false;
}

bool SkipSpaces(std::string_view& text) {
  const size_t before = text.size();
  while (SkipOne(text, kSpaces)) {
  }
  return text.size() != before;
}

std::string Normalize(std::string_view text) {
  std::string name = Lowercase(text);
  std::erase_if(name, [](char c) { return c == ' ' || c == '\t' || c == '\r'; });
  std::ranges::replace(name, '-', '_');
  return name;
}

std::optional<innertile_type> FindType(std::string_view name) {
  for (const auto& [alias, type] : kTypeAliases) {
    if (name == alias) return type;
  }
  return PublicTypeFromName(name);
}

// "u8i8", "u8s8", "u8xi8", "uint8,int8" and so on.
bool NamesU8I8(std::string_view name) {
  for (size_t split = 1; split < std::min<size_t>(name.size(), 8); ++split) {
    if (FindType(name.substr(0, split)) != INNERTILE_U8) continue;
    std::string_view rest = name.substr(split);
    if (!SkipOne(rest, kSeparators) && rest.starts_with('_')) rest.remove_prefix(1);
    if (FindType(rest) == INNERTILE_I8) return true;
  }
  return false;
}

// Q4_K_M and its kin name a recipe for a whole file, and are often taken for formats.
std::optional<std::string_view> MainFormatOfMix(std::string_view name) {
  const std::string_view stem = name.substr(0, name.rfind('_'));
  if (stem.ends_with("_k") && FindType(stem)) return stem;
  return std::nullopt;
}

}  // namespace

Shape ParseShape(std::string_view text, bool allow_dynamic) {
  const auto bad = [&](std::string_view cause) {
    return std::runtime_error(fmt::format("bad shape '{}': {}", Printable(text), cause));
  };
  constexpr std::string_view kForm = "expected MxNxK, such as 128x3072x768";
  std::string_view rest = text;
  std::array<int64_t, 3> sizes{};
  for (size_t i = 0; i < sizes.size(); ++i) {
    const bool spaced = SkipSpaces(rest);
    if (i > 0 && !SkipOne(rest, kSeparators) && !spaced) throw bad(kForm);
    SkipSpaces(rest);
    if (rest.starts_with('?')) {
      if (!allow_dynamic) throw bad("this command needs numbers, not ?");
      sizes[i] = kDynamic;
      rest.remove_prefix(1);
      continue;
    }
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), sizes[i]);
    if (error == std::errc::result_out_of_range) throw bad("a size does not fit in 64 bits");
    if (error != std::errc()) throw bad(kForm);
    if (rest.starts_with('-')) throw bad("a size is negative");
    rest.remove_prefix(end - rest.data());
  }
  SkipSpaces(rest);
  if (!rest.empty()) throw bad(kForm);
  return {.m = sizes[0], .n = sizes[1], .k = sizes[2]};
}

innertile_type ParseType(std::string_view text) {
  const std::string name = Normalize(text);
  if (const std::optional<innertile_type> type = FindType(name)) return *type;
  if (const std::optional<std::string_view> format = MainFormatOfMix(name)) {
    throw std::runtime_error(
        fmt::format("'{}' is a mix of formats; try {}, its main one", Printable(text), *format));
  }
  throw std::runtime_error(fmt::format(
      "unknown type '{}'; try f32, f64, f16, bf16, i16, i8, u8i8 or a block format such as q4_k",
      Printable(text)));
}

OperandTypes ParseTypes(std::string_view text) {
  if (NamesU8I8(Normalize(text))) return {INNERTILE_U8, INNERTILE_I8, INNERTILE_I32};
  const innertile_type type = ParseType(text);
  if (IsBlockFormat(type) || type == INNERTILE_F8_E4M3) return {INNERTILE_F32, type, INNERTILE_F32};
  switch (type) {
    case INNERTILE_F64:
      return {type, type, INNERTILE_F64};
    case INNERTILE_I8:
    case INNERTILE_I16:
      return {type, type, INNERTILE_I32};
    case INNERTILE_C64:
    case INNERTILE_C128:
      throw std::runtime_error("only `innertile matmul` takes complex types; try f32 or f64");
    case INNERTILE_U8:
      throw std::runtime_error("u8 multiplies only i8; try u8i8");
    case INNERTILE_I32:
      throw std::runtime_error("i32 is a type of results only; try i16, i8 or u8i8");
    default:
      return {type, type, INNERTILE_F32};
  }
}

}  // namespace innertile::tools
