#ifndef INNERTILE_TOOLS_IO_UTF8_PATH_H_
#define INNERTILE_TOOLS_IO_UTF8_PATH_H_

#include <filesystem>
#include <string>

namespace innertile::io {

// On Windows, a path would read plain chars in a legacy code page. Linux takes any bytes as they
// are.
inline std::filesystem::path Utf8Path(const std::string& text) {
  return std::u8string(text.begin(), text.end());
}

}  // namespace innertile::io

#endif  // INNERTILE_TOOLS_IO_UTF8_PATH_H_
