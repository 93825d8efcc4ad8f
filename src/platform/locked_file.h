// A file that is open, and locked against other processes, for a moment.
#ifndef INNERTILE_PLATFORM_LOCKED_FILE_H_
#define INNERTILE_PLATFORM_LOCKED_FILE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace innertile::os {

// It is created if need be. Where a call fails, it throws std::system_error.
class LockedFile {
 public:
  explicit LockedFile(const std::string& path);
  LockedFile(const LockedFile&) = delete;
  LockedFile& operator=(const LockedFile&) = delete;
  ~LockedFile();

  // A pipe or a terminal has no size, and takes no offset.
  [[nodiscard]] std::optional<int64_t> Size() const;
  [[nodiscard]] bool HasAt(int64_t offset, std::string_view text) const;
  void WriteAt(std::optional<int64_t> offset, std::string_view text) const;

 private:
  intptr_t file_;
};

// Gives a path that stays the same file, wherever the working folder goes later.
std::string AbsolutePath(const std::string& path);

}  // namespace innertile::os

#endif  // INNERTILE_PLATFORM_LOCKED_FILE_H_
