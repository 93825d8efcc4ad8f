// The C interface's type numbers, and what they mean here.
#ifndef INNERTILE_MODEL_PUBLIC_TYPES_H_
#define INNERTILE_MODEL_PUBLIC_TYPES_H_

#include <optional>
#include <string_view>

#include "innertile/innertile.h"
#include "model/element.h"

namespace innertile {

// The result is Element::kNone for a block format or an unknown number.
constexpr Element ElementOf(innertile_type type) {
  return type >= INNERTILE_F32 && type <= INNERTILE_C128 ? static_cast<Element>(type)
                                                         : Element::kNone;
}

bool IsBlockFormat(innertile_type type);

// The name may be in any letter case, and may be NumPy's.
std::optional<innertile_type> PublicTypeFromName(std::string_view name);

}  // namespace innertile

#endif  // INNERTILE_MODEL_PUBLIC_TYPES_H_
