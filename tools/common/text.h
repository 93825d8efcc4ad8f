// Text that comes from files and arguments, on its way to a terminal.
#ifndef INNERTILE_TOOLS_COMMON_TEXT_H_
#define INNERTILE_TOOLS_COMMON_TEXT_H_

#include <span>
#include <string>
#include <string_view>

namespace innertile::tools {

// Valid UTF-8 on one line. Control characters, marks that reorder text, and stray bytes become
// \xNN; accents and quotes stay. Applying it twice changes nothing more.
std::string Printable(std::string_view text);

// For ASCII letters.
std::string Lowercase(std::string_view text);

// The candidate that the fewest edits turn `text` into, letter case aside. Empty if there is none.
std::string_view Nearest(std::string_view text, std::span<const std::string_view> candidates);

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_COMMON_TEXT_H_
