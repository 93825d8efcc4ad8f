#include "model/public_types.h"

#include <algorithm>

#include "model/block_format.h"

namespace innertile {
namespace {

bool SameWord(std::string_view typed, std::string_view lower_case) {
  return std::ranges::equal(typed, lower_case, [](char first, char second) {
    return (first >= 'A' && first <= 'Z' ? first - 'A' + 'a' : first) == second;
  });
}

}  // namespace

bool IsBlockFormat(innertile_type type) {
  return ElementOf(type) == Element::kNone && FindBlockFormat(type) != nullptr;
}

std::optional<innertile_type> PublicTypeFromName(std::string_view name) {
  for (innertile_type type = INNERTILE_F32; type <= INNERTILE_C128; ++type) {
    const ElementInfo& info = kElements[type];
    if (SameWord(name, info.name) || SameWord(name, info.numpy_name)) return type;
  }
  for (const BlockFormat& format : BlockFormats()) {
    if (SameWord(name, format.name)) return format.type;
  }
  return std::nullopt;
}

}  // namespace innertile
