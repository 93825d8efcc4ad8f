#include "ukernels/built_in.h"

asm(".pushsection .rodata\n"
    ".balign 16\n"
    "innertile_ukernels_begin: .incbin \"" INNERTILE_UKERNEL_BITCODE
    "\"\n"
    "innertile_ukernels_end:\n"
    ".popsection");

// NOLINTBEGIN(readability-identifier-naming): they are symbols of the whole program.
extern "C" [[gnu::visibility("hidden")]] const char innertile_ukernels_begin;
extern "C" [[gnu::visibility("hidden")]] const char innertile_ukernels_end;
// NOLINTEND(readability-identifier-naming)

namespace innertile {

std::string_view BuiltInUkernels() { return {&innertile_ukernels_begin, &innertile_ukernels_end}; }

}  // namespace innertile
