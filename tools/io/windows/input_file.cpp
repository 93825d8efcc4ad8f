#include "io/input_file.h"

#include <algorithm>
#include <stdexcept>

#include "io/windows/files.h"

namespace innertile::io {
namespace {

// With no file, this gives fresh memory. The result is null on failure.
std::byte* Map(HANDLE file, size_t bytes) {
  const bool fresh = file == INVALID_HANDLE_VALUE;
  HANDLE mapping = CreateFileMappingW(file, nullptr, fresh ? PAGE_READWRITE : PAGE_READONLY,
                                      bytes >> 32, static_cast<DWORD>(bytes), nullptr);
  if (mapping == nullptr) return nullptr;
  void* view = MapViewOfFile(mapping, fresh ? FILE_MAP_WRITE : FILE_MAP_READ, 0, 0, bytes);
  CloseHandle(mapping);
  return static_cast<std::byte*>(view);
}

}  // namespace

InputFile::InputFile(const std::string& path) {
  // The standard input may be partway through a file, so it is always read.
  if (path == "-") {
    stream_ = _dup(_fileno(stdin));
    if (stream_ < 0) FailWithErrno();
    return;
  }
  stream_ = Open(LongPath(path).c_str(), GENERIC_READ, OPEN_EXISTING);
  if (stream_ < 0) throw std::runtime_error(TextOf(GetLastError()));

  HANDLE file = HandleOf(stream_);
  LARGE_INTEGER size = {};
  if (GetFileType(file) != FILE_TYPE_DISK || GetFileSizeEx(file, &size) == 0) return;
  file_size_ = size.QuadPart;
  data_ = Map(file, file_size_);
  if (data_ == nullptr) return;  // Some file systems cannot map; reading still works.
  size_ = capacity_ = file_size_;
  _close(stream_);
  stream_ = -1;
}

InputFile::~InputFile() {
  if (data_ != nullptr) UnmapViewOfFile(data_);
  if (stream_ >= 0) _close(stream_);
}

void InputFile::Grow(size_t capacity) {
  std::byte* grown = Map(INVALID_HANDLE_VALUE, capacity);
  if (grown == nullptr) throw std::runtime_error(TextOf(ERROR_NOT_ENOUGH_MEMORY));
  std::copy_n(data_, size_, grown);
  if (data_ != nullptr) UnmapViewOfFile(data_);
  data_ = grown;
  capacity_ = capacity;
}

}  // namespace innertile::io
