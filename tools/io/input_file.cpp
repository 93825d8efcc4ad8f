#include "io/input_file.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <system_error>

namespace innertile::io {
namespace {

constexpr size_t kFirstCapacity = size_t{1} << 16;
constexpr size_t kLargestRead = size_t{1} << 30;  // Windows counts it in an int.

}  // namespace

Bytes InputFile::Prefix(size_t count) {
  while (size_ < count && stream_ >= 0) {
    if (size_ == capacity_) {
      // A file that cannot fit fails here at once, and not after most of it has been read.
      const size_t plausible = std::max(2 * capacity_, file_size_ + 1);  // and room to find the end
      Grow(std::max(kFirstCapacity, std::min(count, plausible)));
    }
    const size_t room = std::min(count, capacity_) - size_;
    const ssize_t got = read(stream_, data_ + size_, std::min(room, kLargestRead));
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

void InputFile::FailWithErrno() {
  throw std::runtime_error(std::generic_category().message(errno));
}

std::string InQuotes(std::string_view name) {
  std::string quoted = "'";
  for (const char& c : name) quoted += c == '\0' ? "\\x00" : std::string_view(&c, 1);
  return quoted + "'";
}

}  // namespace innertile::io
