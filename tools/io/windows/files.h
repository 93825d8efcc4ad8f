// What reading and writing a file have in common on Windows.
#ifndef INNERTILE_TOOLS_IO_WINDOWS_FILES_H_
#define INNERTILE_TOOLS_IO_WINDOWS_FILES_H_

#include <fcntl.h>
#include <io.h>

#include <array>
#include <string>

#include "platform/windows/win32.h"

namespace innertile::io {

inline constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
inline constexpr DWORD kIsFolder = 336;  // ERROR_DIRECTORY_NOT_SUPPORTED, which MinGW lacks

// The path is absolute, and has the prefix that lifts the limit of 260 letters.
inline std::wstring LongPath(const std::string& path) {
  const std::wstring given = os::ToUtf16(path);
  std::wstring full(GetFullPathNameW(given.c_str(), 0, nullptr, nullptr), L'\0');
  full.resize(GetFullPathNameW(given.c_str(), full.size(), full.data(), nullptr));
  if (full.empty() || full.starts_with(LR"(\\?\)") || full.starts_with(LR"(\\.\)")) return full;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

// The descriptor is negative, and the last error stays, if the file cannot be opened.
inline int Open(const wchar_t* path, DWORD access, DWORD disposition,
                SECURITY_ATTRIBUTES* security = nullptr) {
  HANDLE file = CreateFileW(path, access, kShareAll, security, disposition, 0, nullptr);
  if (file != INVALID_HANDLE_VALUE) {
    return _open_osfhandle(reinterpret_cast<intptr_t>(file), _O_BINARY | _O_NOINHERIT);
  }
  // Windows says no more of a folder than that access is denied.
  const DWORD error = GetLastError();
  const DWORD kind =
      error == ERROR_ACCESS_DENIED ? GetFileAttributesW(path) : INVALID_FILE_ATTRIBUTES;
  const bool is_folder = kind != INVALID_FILE_ATTRIBUTES && (kind & FILE_ATTRIBUTE_DIRECTORY) != 0;
  SetLastError(is_folder ? kIsFolder : error);
  return -1;
}

inline HANDLE HandleOf(int descriptor) {
  return reinterpret_cast<HANDLE>(_get_osfhandle(descriptor));
}

// The text is in the user's language, and unlike std::system_category's it is UTF-8.
inline std::string TextOf(DWORD error) {
  if (error == kIsFolder) return "Is a directory";
  std::array<wchar_t, 1024> letters;
  const DWORD length = FormatMessageW(
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK,
      nullptr, error, 0, letters.data(), letters.size(), nullptr);
  if (length == 0) return "Windows error " + std::to_string(error);
  const std::string text = os::ToUtf8({letters.data(), length});
  return text.substr(0, text.find_last_not_of(". \r\n") + 1);
}

}  // namespace innertile::io

#endif  // INNERTILE_TOOLS_IO_WINDOWS_FILES_H_
