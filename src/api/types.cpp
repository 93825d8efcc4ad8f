// The entry points that describe types.
#include "innertile/innertile.h"
#include "model/block_format.h"
#include "model/public_types.h"

using innertile::Element;
using innertile::ElementOf;
using innertile::FindBlockFormat;
using innertile::IsBlockFormat;

// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): the names are literals.
const char* innertile_type_name(innertile_type type) {
  if (IsBlockFormat(type)) return FindBlockFormat(type)->name.data();
  return ElementOf(type) == Element::kNone ? nullptr : Name(ElementOf(type)).data();
}
// NOLINTEND(bugprone-suspicious-stringview-data-usage)

innertile_type innertile_type_from_name(const char* name) {
  return name == nullptr ? 0 : innertile::PublicTypeFromName(name).value_or(0);
}

int64_t innertile_type_block_values(innertile_type type) {
  if (IsBlockFormat(type)) return FindBlockFormat(type)->values;
  return ElementOf(type) == Element::kNone ? 0 : 1;
}

int64_t innertile_type_block_bytes(innertile_type type) {
  return IsBlockFormat(type) ? FindBlockFormat(type)->bytes : Bytes(ElementOf(type));
}
