#include "platform/locked_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <system_error>

#include "platform/linux/descriptors.h"

namespace innertile::os {
namespace {

[[noreturn]] void Throw(int error = errno) {
  throw std::system_error(error, std::generic_category());
}

int OpenAndLock(const std::string& path) {
  int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666);
  // A host that has closed a standard stream may still write to its number.
  if (const int low = file; low >= 0 && low <= STDERR_FILENO) {
    file = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(low);
  }
  if (file < 0) Throw();
  while (flock(file, LOCK_EX) != 0 && errno == EINTR) {
  }
  return file;
}

// Writing past the limit would end the host with SIGXFSZ.
bool IsWithinLimit(int64_t size) {
  rlimit limit = {};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || static_cast<rlim_t>(size) <= limit.rlim_cur;
}

}  // namespace

LockedFile::LockedFile(const std::string& path) : file_(OpenAndLock(path)) {}

LockedFile::~LockedFile() {
  flock(static_cast<int>(file_), LOCK_UN);  // a child that was forked meanwhile would keep the lock
  close(static_cast<int>(file_));
}

std::optional<int64_t> LockedFile::Size() const {
  struct stat status = {};
  if (fstat(static_cast<int>(file_), &status) != 0) Throw();
  return S_ISREG(status.st_mode) ? std::optional<int64_t>(status.st_size) : std::nullopt;
}

bool LockedFile::HasAt(int64_t offset, std::string_view text) const {
  std::string read(text.size(), '\0');
  return pread(static_cast<int>(file_), read.data(), read.size(), offset) == std::ssize(text) &&
         read == text;
}

void LockedFile::WriteAt(std::optional<int64_t> offset, std::string_view text) const {
  const auto file = static_cast<int>(file_);
  if (offset && !IsWithinLimit(*offset + std::ssize(text))) Throw(EFBIG);
  if ((offset && lseek(file, *offset, SEEK_SET) != *offset) || !Write(file, text)) Throw();
}

std::string AbsolutePath(const std::string& path) {
  std::string folder(PATH_MAX, '\0');
  if (path.starts_with('/') || getcwd(folder.data(), folder.size()) == nullptr) return path;
  return folder.substr(0, folder.find('\0')) + "/" + path;
}

}  // namespace innertile::os
