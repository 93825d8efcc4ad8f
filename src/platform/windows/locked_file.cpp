#include "platform/locked_file.h"

#include <bit>

#include "platform/windows/win32.h"

namespace innertile::os {
namespace {

HANDLE HandleOf(intptr_t file) { return std::bit_cast<HANDLE>(file); }

// A lock bars readers too, so it lies on a byte that no file has.
OVERLAPPED LockedByte() {
  OVERLAPPED place = {};
  place.OffsetHigh = 1U << 30;
  return place;
}

bool Seek(HANDLE file, int64_t offset) {
  return SetFilePointerEx(file, {.QuadPart = offset}, nullptr, FILE_BEGIN) != 0;
}

}  // namespace

LockedFile::LockedFile(const std::string& path) {
  HANDLE file = CreateFileW(ToUtf16(path).c_str(), GENERIC_READ | GENERIC_WRITE,
                            FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                            OPEN_ALWAYS, FILE_ATTRIBUTE_NORMAL, nullptr);
  if (file == INVALID_HANDLE_VALUE) ThrowLastError();
  file_ = std::bit_cast<intptr_t>(file);
  OVERLAPPED place = LockedByte();
  LockFileEx(file, LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &place);
}

LockedFile::~LockedFile() {
  OVERLAPPED place = LockedByte();
  UnlockFileEx(HandleOf(file_), 0, 1, 0, &place);
  CloseHandle(HandleOf(file_));
}

std::optional<int64_t> LockedFile::Size() const {
  if (GetFileType(HandleOf(file_)) != FILE_TYPE_DISK) return std::nullopt;
  LARGE_INTEGER size = {};
  if (GetFileSizeEx(HandleOf(file_), &size) == 0) ThrowLastError();
  return size.QuadPart;
}

bool LockedFile::HasAt(int64_t offset, std::string_view text) const {
  std::string read(text.size(), '\0');
  DWORD count = 0;
  return Seek(HandleOf(file_), offset) &&
         ReadFile(HandleOf(file_), read.data(), static_cast<DWORD>(read.size()), &count, nullptr) !=
             0 &&
         read == text;
}

void LockedFile::WriteAt(std::optional<int64_t> offset, std::string_view text) const {
  if ((offset && !Seek(HandleOf(file_), *offset)) || !Write(HandleOf(file_), text)) {
    ThrowLastError();
  }
}

std::string AbsolutePath(const std::string& path) {
  const std::wstring wide = ToUtf16(path);
  std::wstring whole(GetFullPathNameW(wide.c_str(), 0, nullptr, nullptr), L'\0');
  const DWORD length =
      GetFullPathNameW(wide.c_str(), static_cast<DWORD>(whole.size()), whole.data(), nullptr);
  return length > 0 && length < whole.size() ? ToUtf8({whole.data(), length}) : path;
}

}  // namespace innertile::os
