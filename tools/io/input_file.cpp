#include "io/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <system_error>

namespace innertile::io {
namespace {

constexpr size_t kFirstCapacity = size_t{1} << 16;

[[noreturn]] void FailWithErrno() {
  throw std::runtime_error(std::generic_category().message(errno));
}

}  // namespace

InputFile::InputFile(const std::string& path) {
  const bool standard_input = path == "-";
  stream_ = standard_input ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (stream_ < 0) FailWithErrno();

  // The standard input may be partway through a file, so it is always read.
  struct stat status{};
  if (standard_input || fstat(stream_, &status) != 0 || !S_ISREG(status.st_mode)) return;
  const auto size = static_cast<size_t>(status.st_size);
  void* mapping = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, stream_, 0);
  file_size_ = size;
  if (mapping == MAP_FAILED) return;  // Some file systems cannot map; reading still works.
  data_ = static_cast<std::byte*>(mapping);
  size_ = capacity_ = size;
  close(stream_);
  stream_ = -1;
}

InputFile::~InputFile() {
  if (data_ != nullptr) munmap(data_, capacity_);
  if (stream_ >= 0) close(stream_);
}

Bytes InputFile::Prefix(size_t count) {
  while (size_ < count && stream_ >= 0) {
    if (size_ == capacity_) Grow(count);
    const ssize_t got = read(stream_, data_ + size_, std::min(count, capacity_) - size_);
    if (got > 0) {
      size_ += static_cast<size_t>(got);
    } else if (got == 0) {
      close(stream_);
      stream_ = -1;
    } else if (errno != EINTR) {
      FailWithErrno();
    }
  }
  return {data_, std::min(count, size_)};
}

// mremap moves pages without copying them, so a large pipe never needs twice its size. A file that
// cannot fit fails here at once, and not after most of it has been read.
void InputFile::Grow(size_t wanted) {
  const size_t plausible = std::max(2 * capacity_, file_size_ + 1);  // and room to find the end
  const size_t capacity = std::max(kFirstCapacity, std::min(wanted, plausible));
  void* grown = data_ == nullptr ? mmap(nullptr, capacity, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                 : mremap(data_, capacity_, capacity, MREMAP_MAYMOVE);
  if (grown == MAP_FAILED) FailWithErrno();
  data_ = static_cast<std::byte*>(grown);
  capacity_ = capacity;
}

std::string InQuotes(std::string_view name) {
  std::string quoted = "'";
  for (const char& c : name) quoted += c == '\0' ? "\\x00" : std::string_view(&c, 1);
  return quoted + "'";
}

}  // namespace innertile::io
