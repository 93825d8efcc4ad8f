#include "io/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <climits>
#include <csignal>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace innertile::io {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinks = 40;  // as in Linux
constexpr mode_t kNewFileMode = 0666;
constexpr const char* kOwnDescriptors = "/proc/self/fd";
constexpr std::array kFatalSignals = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGBUS, SIGXCPU, SIGXFSZ};

std::array<char, PATH_MAX> path_to_remove;

void RemoveAndDie(int number) {
  unlink(path_to_remove.data());
  std::signal(number, SIG_DFL);
  std::raise(number);
}

// Signals that are ignored, as under nohup, or that have a handler are left alone.
void ReplaceHandlers(void (*from)(int), void (*to)(int)) {
  for (const int number : kFatalSignals) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler == from) {
      std::signal(number, to);
    }
  }
}

void RemoveOnSignal(const fs::path& path) {
  path_to_remove[path.native().copy(path_to_remove.data(), path_to_remove.size() - 1)] = '\0';
  ReplaceHandlers(SIG_DFL, RemoveAndDie);
}

void KeepOnSignal() { ReplaceHandlers(RemoveAndDie, SIG_DFL); }

fs::path FolderOf(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

// /dev/stdout and /dev/fd/N lead here. Opening them anew would lose the shell's offset and `>>`.
std::optional<int> OwnDescriptor(const fs::path& path) {
  std::error_code error;
  if (!fs::equivalent(FolderOf(path), kOwnDescriptors, error)) return std::nullopt;
  const std::string name = path.filename();
  int descriptor = -1;
  std::from_chars(name.data(), name.data() + name.size(), descriptor);
  return descriptor;
}

// Unlike fs::canonical, this also follows a link to a file that does not exist yet.
fs::path FollowLinks(fs::path path) {
  for (int links = 0; links < kMaxLinks && !OwnDescriptor(path); ++links) {
    std::error_code error;
    const fs::path next = fs::read_symlink(path, error);
    if (error) break;
    path = path.parent_path() / next;
  }
  return path;
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  if (path_.empty()) throw std::runtime_error("the output's path is empty");
  const fs::path target = FollowLinks(path_);
  struct stat status{};
  if (const std::optional<int> own = path_ == "-" ? STDOUT_FILENO : OwnDescriptor(target)) {
    descriptor_ = fcntl(*own, F_DUPFD_CLOEXEC, 0);
  } else if (stat(target.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    descriptor_ = open(target.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY);
  } else {
    // A rename would replace a read-only file without complaint.
    if (access(target.c_str(), W_OK) != 0 && errno != ENOENT) Fail(errno);
    target_ = target;
    OpenReplacement();
  }
  if (descriptor_ < 0) Fail(errno);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
  KeepOnSignal();
}

void OutputFile::OpenReplacement() {
  if (access(kOwnDescriptors, F_OK) == 0) {
    descriptor_ = open(FolderOf(target_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kNewFileMode);
    if (descriptor_ >= 0) return;
  }
  // NFS and others have no unnamed files. A named one is cleaned up after all but SIGKILL.
  NameTemporary([&](const char* name) {
    descriptor_ = open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kNewFileMode);
    return descriptor_ >= 0;
  });
}

void OutputFile::NameTemporary(const std::function<bool(const char*)>& create) {
  for (int attempt = 0;; ++attempt) {
    fs::path name = FolderOf(target_) / fmt::format(".innertile-{}-{}.tmp", getpid(), attempt);
    RemoveOnSignal(name);
    if (create(name.c_str())) {
      temporary_ = std::move(name);
      return;
    }
    const int error = errno;
    KeepOnSignal();
    if (error != EEXIST) Fail(error);
  }
}

bool OutputFile::IsTerminal() const { return isatty(descriptor_) != 0; }

void OutputFile::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<size_t>(written));
    } else if (errno != EINTR) {
      Fail(errno);
    }
  }
}

void OutputFile::Commit() {
  const bool direct = target_.empty();
  struct stat previous{};
  if (!direct && stat(target_.c_str(), &previous) == 0) {
    // Not every user may give a file away, nor every file system store a mode: neither is fatal.
    [[maybe_unused]] const int owned = fchown(descriptor_, previous.st_uid, previous.st_gid);
    fchmod(descriptor_, previous.st_mode & ACCESSPERMS);
    // Otherwise a power cut could keep the rename and lose both files' contents.
    if (fdatasync(descriptor_) != 0 && errno != EINVAL) Fail(errno);
  }
  if (!direct && temporary_.empty()) {
    const std::string self = fmt::format("{}/{}", kOwnDescriptors, descriptor_);
    NameTemporary([&](const char* name) {
      return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
  }
  if (close(std::exchange(descriptor_, -1)) != 0) Fail(errno);
  if (!direct && rename(temporary_.c_str(), target_.c_str()) != 0) Fail(errno);
  temporary_.clear();
}

void OutputFile::Fail(int error) const {
  throw std::runtime_error(
      fmt::format("cannot write {}: {}", path_, std::generic_category().message(error)));
}

}  // namespace innertile::io
