// Windows' own header, and the UTF-16 that its functions take. All other text is UTF-8.
#ifndef INNERTILE_PLATFORM_WINDOWS_WIN32_H_
#define INNERTILE_PLATFORM_WINDOWS_WIN32_H_

#include <windows.h>

#include <string>
#include <string_view>

namespace innertile::os {

std::wstring ToUtf16(std::string_view text);
std::string ToUtf8(std::wstring_view text);

// Throws std::system_error for the calling thread's last error.
[[noreturn]] void ThrowLastError(const std::string& what = "");

const IMAGE_OPTIONAL_HEADER& HeadersOf(HMODULE module);

// A console shows the letters whatever its code page. A file or a pipe gets the bytes.
bool Write(HANDLE file, std::string_view text);

}  // namespace innertile::os

#endif  // INNERTILE_PLATFORM_WINDOWS_WIN32_H_
