// Writing to a descriptor, without a signal that could end the host.
#ifndef INNERTILE_PLATFORM_LINUX_DESCRIPTORS_H_
#define INNERTILE_PLATFORM_LINUX_DESCRIPTORS_H_

#include <string_view>

namespace innertile::os {

// After a false, errno says why.
bool Write(int file, std::string_view text);

}  // namespace innertile::os

#endif  // INNERTILE_PLATFORM_LINUX_DESCRIPTORS_H_
