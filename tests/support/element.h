// The element types, restated from their definitions so that the tests borrow nothing from the
// library. A double holds every value of every type exactly.
#ifndef INNERTILE_TESTS_SUPPORT_ELEMENT_H_
#define INNERTILE_TESTS_SUPPORT_ELEMENT_H_

#include <cstdint>
#include <string>

#include "innertile/innertile.h"

namespace innertile::test {

std::string TypeName(innertile_type type);
int64_t SizeOf(innertile_type type);
bool IsInteger(innertile_type type);

// The value of the type that stands for `value`: floats round to nearest even, integers wrap.
double Round(innertile_type type, double value);

// Neither needs alignment. Store() rounds.
double Load(innertile_type type, const void* address);
void Store(innertile_type type, double value, void* address);

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_SUPPORT_ELEMENT_H_
