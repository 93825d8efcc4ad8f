// The bytes of an input. A regular file is mapped; a pipe is read, and only as far as is asked, so
// that memory follows what has arrived and not what a header promises.
#ifndef INNERTILE_TOOLS_IO_INPUT_FILE_H_
#define INNERTILE_TOOLS_IO_INPUT_FILE_H_

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace innertile::io {

using Bytes = std::span<const std::byte>;

inline std::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Errors are std::runtime_error with the cause alone; the reader of the format adds the path.
class InputFile {
 public:
  // "-" is the standard input.
  explicit InputFile(const std::string& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  // The first `count` bytes, or all of a shorter file. Asking for more than before may move them.
  Bytes Prefix(size_t count);

 private:
  void Grow(size_t capacity);
  [[noreturn]] static void FailWithErrno();

  int stream_ = -1;  // open while more may arrive
  std::byte* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
  size_t file_size_ = 0;  // 0 if unknown
};

// Quotes a name from a file for an error's message. That is a C string, which a NUL would end.
std::string InQuotes(std::string_view name);

}  // namespace innertile::io

#endif  // INNERTILE_TOOLS_IO_INPUT_FILE_H_
