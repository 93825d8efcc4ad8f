#include "platform/windows/win32.h"

#include <algorithm>
#include <system_error>

namespace innertile::os {

// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): both calls are given the size.
std::wstring ToUtf16(std::string_view text) {
  const auto size = static_cast<int>(text.size());
  std::wstring wide(size, L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::string ToUtf8(std::wstring_view text) {
  const auto size = static_cast<int>(text.size());
  std::string narrow(3 * text.size(), '\0');
  narrow.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), size, narrow.data(), 3 * size, nullptr,
                                    nullptr));
  return narrow;
}
// NOLINTEND(bugprone-suspicious-stringview-data-usage)

void ThrowLastError(const std::string& what) {
  throw std::system_error(static_cast<int>(GetLastError()), std::system_category(), what);
}

const IMAGE_OPTIONAL_HEADER& HeadersOf(HMODULE module) {
  const auto* base = reinterpret_cast<const std::byte*>(module);
  const LONG offset = reinterpret_cast<const IMAGE_DOS_HEADER*>(base)->e_lfanew;
  return reinterpret_cast<const IMAGE_NT_HEADERS*>(base + offset)->OptionalHeader;
}

bool Write(HANDLE file, std::string_view text) {
  DWORD count = 0;
  if (DWORD mode = 0; GetConsoleMode(file, &mode) != 0) {
    const std::wstring wide = ToUtf16(text);
    return WriteConsoleW(file, wide.data(), static_cast<DWORD>(wide.size()), &count, nullptr) != 0;
  }
  for (; !text.empty(); text.remove_prefix(count)) {
    const auto most = static_cast<DWORD>(std::min<size_t>(text.size(), 1 << 30));
    if (WriteFile(file, text.data(), most, &count, nullptr) == 0 || count == 0) return false;
  }
  return true;
}

}  // namespace innertile::os
