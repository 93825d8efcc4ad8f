// The ukernels of this folder, as one bitcode module that the build embeds.
#ifndef INNERTILE_UKERNELS_BUILT_IN_H_
#define INNERTILE_UKERNELS_BUILT_IN_H_

#include <string_view>

namespace innertile {

std::string_view BuiltInUkernels();

}  // namespace innertile

#endif  // INNERTILE_UKERNELS_BUILT_IN_H_
