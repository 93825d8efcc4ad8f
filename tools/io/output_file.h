// An output that appears whole or not at all. Until Commit() the bytes go to a file that ends with
// the process, so an error, a signal or a full disk leaves the previous file as it was and nothing
// beside it.
//
// A symbolic link is followed and stays a link, and a replaced file keeps its permissions. What
// cannot be replaced ("-", /dev/stdout, a pipe, a device) is written to directly.
#ifndef INNERTILE_TOOLS_IO_OUTPUT_FILE_H_
#define INNERTILE_TOOLS_IO_OUTPUT_FILE_H_

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace innertile::io {

// Errors are std::runtime_error and name the path. A process has one of these open at a time.
class OutputFile {
 public:
  // Fails at once where the path cannot be written, so open it before long work.
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  [[nodiscard]] bool IsTerminal() const;
  void Write(std::string_view bytes);
  // Windows replaces no file that is mapped, so close any input that may be this file first.
  void Commit();

 private:
  void OpenReplacement();
  void NameTemporary(const std::function<bool(const std::filesystem::path::value_type*)>& create);
  [[noreturn]] void Fail(int error) const;

  std::string path_;
  std::filesystem::path target_;     // what Commit() replaces; empty when writing directly
  std::filesystem::path temporary_;  // empty while the new file has no name
  int descriptor_ = -1;
};

}  // namespace innertile::io

#endif  // INNERTILE_TOOLS_IO_OUTPUT_FILE_H_
