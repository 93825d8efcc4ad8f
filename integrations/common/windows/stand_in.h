// Windows cannot replace a process by another. So a program that stands in for its child hands on
// what it was started with, waits, and takes the child along if it is killed itself.
#ifndef INNERTILE_INTEGRATIONS_COMMON_WINDOWS_STAND_IN_H_
#define INNERTILE_INTEGRATIONS_COMMON_WINDOWS_STAND_IN_H_

#include <span>
#include <string>

#include "platform/windows/win32.h"

namespace innertile {

// These replace the child's standard streams, unless they are null.
struct Redirection {
  HANDLE input = nullptr;
  HANDLE output = nullptr;
};

// Returns the child's exit status. Throws std::runtime_error if it cannot be started.
DWORD StandInFor(const std::string& path, std::span<const std::string> arguments,
                 Redirection redirection = {});

}  // namespace innertile

#endif  // INNERTILE_INTEGRATIONS_COMMON_WINDOWS_STAND_IN_H_
