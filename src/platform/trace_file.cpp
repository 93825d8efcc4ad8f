#include "platform/trace_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <system_error>

#include "platform/os.h"

namespace innertile::os {
namespace {

constexpr std::string_view kOpening = "[\n";
constexpr std::string_view kSeparator = ",\n";
constexpr std::string_view kClosing = "\n]\n";

std::string Cause(int error = errno) { return std::generic_category().message(error); }

// The file, open and locked.
class Turn {
 public:
  explicit Turn(const std::string& path)
      : file_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666)) {
    // A host that has closed a standard stream may still write to its number.
    if (const int low = file_; low >= 0 && low <= STDERR_FILENO) {
      file_ = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
      close(low);
    }
    while (file_ >= 0 && flock(file_, LOCK_EX) != 0 && errno == EINTR) {
    }
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (file_ < 0) return;
    flock(file_, LOCK_UN);  // a child that was forked meanwhile would keep the lock
    close(file_);
  }

  [[nodiscard]] int file() const { return file_; }

  [[nodiscard]] bool HasAt(off_t offset, std::string_view text) const {
    std::array<char, kClosing.size()> read = {};
    return pread(file_, read.data(), text.size(), offset) == std::ssize(text) &&
           std::string_view(read.data(), text.size()) == text;
  }

 private:
  int file_;
};

// Writing past the limit would end the host with SIGXFSZ.
bool IsWithinLimit(off_t size) {
  rlimit limit = {};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || static_cast<rlim_t>(size) <= limit.rlim_cur;
}

}  // namespace

TraceFile::TraceFile(const std::string& path) : path_(path) {
  std::string folder(PATH_MAX, '\0');
  if (path.starts_with('/') || getcwd(folder.data(), folder.size()) == nullptr) return;
  path_ = folder.substr(0, folder.find('\0')) + "/" + path;
}

std::string TraceFile::Add(std::string_view event, bool is_first) const {
  const CancellationBan ban;
  const Turn turn(path_);
  struct stat status = {};
  if (turn.file() < 0 || fstat(turn.file(), &status) != 0) return Cause();
  std::string text;
  if (!S_ISREG(status.st_mode)) {
    text.append(is_first ? kOpening : "").append(event).append(kSeparator);
    return Write(turn.file(), text) ? "" : Cause();
  }

  off_t end = status.st_size;
  if (end == 0) {
    text = kOpening;
  } else if (!turn.HasAt(0, kOpening)) {
    return "it holds something else than a trace";
  } else if (turn.HasAt(end - std::ssize(kClosing), kClosing)) {
    end -= std::ssize(kClosing);
    text = kSeparator;
  }
  text.append(event).append(kClosing);
  if (!IsWithinLimit(end + std::ssize(text))) return Cause(EFBIG);
  return lseek(turn.file(), end, SEEK_SET) == end && Write(turn.file(), text) ? "" : Cause();
}

}  // namespace innertile::os
