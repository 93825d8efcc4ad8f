// Innertile's environment variables, read as people type them.
#ifndef INNERTILE_PLATFORM_SETTINGS_H_
#define INNERTILE_PLATFORM_SETTINGS_H_

#include <optional>
#include <string>

namespace innertile {

// The variable's value in lower case, without the white space around it. Empty if it is unset.
std::string WordIn(const char* variable);

// "0", "false", "no" and "off" turn a switch off, and any other word turns it on. Empty if unset.
std::optional<bool> SwitchIn(const char* variable);

}  // namespace innertile

#endif  // INNERTILE_PLATFORM_SETTINGS_H_
