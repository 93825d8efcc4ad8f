#include "io/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace innertile::io {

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

// mremap moves pages without copying them, so a large pipe never needs twice its size.
void InputFile::Grow(size_t capacity) {
  void* grown = data_ == nullptr ? mmap(nullptr, capacity, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                 : mremap(data_, capacity_, capacity, MREMAP_MAYMOVE);
  if (grown == MAP_FAILED) FailWithErrno();
  data_ = static_cast<std::byte*>(grown);
  capacity_ = capacity;
}

}  // namespace innertile::io
