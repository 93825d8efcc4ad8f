#include "innertile/run_child.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <stdexcept>
#include <system_error>

#include "common/text.h"
#include "innertile/innertile.h"

namespace innertile::tools {
namespace {

constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;
constexpr int kFirstSignalStatus = 128;

[[noreturn]] void ThrowErrno(const char* what) {
  throw std::system_error(errno, std::generic_category(), what);
}

std::filesystem::path LibraryFolder() {
  Dl_info library = {};
  // The version's text lies in the library, while a function's address may be a stub here.
  if (dladdr(innertile_version(), &library) == 0)
    throw std::runtime_error("cannot find libinnertile");
  return std::filesystem::canonical(library.dli_fname).parent_path();
}

std::string Appended(const char* variable, const std::string& item) {
  const char* value = std::getenv(variable);
  return value == nullptr || *value == '\0' ? item : fmt::format("{}:{}", value, item);
}

// Sends `errno` down the pipe if it fails.
[[noreturn]] void Become(std::vector<std::string> command, const Environment& settings, int pipe) {
  for (const auto& [name, value] : settings) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  execvp(words[0], words.data());
  const int error = errno;
  _exit(write(pipe, &error, sizeof error) > 0 && error == ENOENT ? kNotFound : kCannotRun);
}

int RelaySignalsUntilEnd(pid_t child, const sigset_t& signals) {
  for (;;) {
    siginfo_t info = {};
    const int signal = sigwaitinfo(&signals, &info);
    // The kernel sends a terminal's signals, such as Ctrl-C's, to the child too.
    const bool is_from_process = info.si_code <= 0 && info.si_pid != child;
    if (signal > 0 && signal != SIGCHLD && is_from_process) kill(child, signal);
    int status = 0;
    if (signal != SIGCHLD || waitpid(child, &status, WNOHANG | WUNTRACED) != child) continue;
    if (!WIFSTOPPED(status)) return status;
    // A shell sees a job stop only if this process does. SIGSTOP is left out, since whoever sent it
    // to the child alone will continue the child alone.
    if (WSTOPSIG(status) != SIGSTOP) raise(SIGSTOP);
  }
}

}  // namespace

SharedTally::SharedTally() : file_(memfd_create("innertile-run", MFD_CLOEXEC)) {
  if (file_ < 0 || ftruncate(file_, sizeof(ggml::Tally)) != 0) ThrowErrno("cannot make counters");
  void* mapped = mmap(nullptr, sizeof(ggml::Tally), PROT_READ | PROT_WRITE, MAP_SHARED, file_, 0);
  if (mapped == MAP_FAILED) ThrowErrno("cannot make counters");
  tally_ = new (mapped) ggml::Tally{};
}

SharedTally::~SharedTally() {
  munmap(tally_, sizeof(ggml::Tally));
  close(file_);
}

Environment SharedTally::Preloading(const std::vector<std::string_view>& files) const {
  const std::filesystem::path folder = LibraryFolder();
  if (folder.string().find_first_of(":;") != std::string::npos) {
    throw std::runtime_error(fmt::format(
        "cannot preload from {}, whose name has a colon or semicolon", folder.string()));
  }
  Environment settings = {{ggml::Tally::kVariable, fmt::format("/proc/{}/fd/{}", getpid(), file_)}};
  // LD_PRELOAD is split at spaces, and LD_LIBRARY_PATH is not.
  const bool has_space = folder.string().find(' ') != std::string::npos;
  if (has_space) settings["LD_LIBRARY_PATH"] = Appended("LD_LIBRARY_PATH", folder);
  std::string list;
  for (const std::string_view file : files) {
    const std::filesystem::path path = folder / file;
    if (!exists(path)) throw std::runtime_error(fmt::format("{} is not installed", path.string()));
    list += (list.empty() ? "" : ":") + (has_space ? path.filename() : path).string();
  }
  settings["LD_PRELOAD"] = Appended("LD_PRELOAD", list);
  return settings;
}

std::string SharedTally::WhyNoneWereServed() const {
  const auto& reason = tally_->reason_for_stepping_aside;
  if (reason[0] != '\0') {
    return "the plug-in stepped aside: " +
           Printable({reason.data(), strnlen(reason.data(), reason.size())});
  }
  if (tally_->processes == 0) {
    return "the program loads no libraries, or ignores LD_PRELOAD (is it statically linked, or "
           "setuid?)";
  }
  if (tally_->nodes_left > 0) {
    return fmt::format("all {} products and attentions were of kinds that are left to ggml",
                       tally_->nodes_left.load());
  }
  if (tally_->processes_with_ggml > 0) return "ggml multiplied nothing on its CPU backend";
  return "the program used no shared ggml, and multiplied with no shared BLAS; a llama.cpp that is "
         "statically linked must be built with -DBUILD_SHARED_LIBS=ON";
}

int RunChild(const std::vector<std::string>& command, const Environment& settings, int output) {
  if (command.empty()) throw std::runtime_error("give the command to run after --");
  std::array<int, 2> failure = {};
  if (pipe2(failure.data(), O_CLOEXEC | O_NONBLOCK) != 0) ThrowErrno("cannot make a pipe");
  sigset_t all;
  sigset_t mask;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &mask);
  // Were it ignored, the child would leave no status.
  const auto on_child = std::signal(SIGCHLD, SIG_DFL);
  std::fflush(nullptr);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) {
    // SIGKILL cannot be passed on.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(kCannotRun);
    std::signal(SIGCHLD, on_child);
    std::signal(SIGXFSZ, SIG_DFL);  // which main() ignores
    if (output >= 0) dup2(output, STDOUT_FILENO);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    Become(command, settings, failure[1]);
  }
  if (child < 0) ThrowErrno("cannot start a process");
  const int status = RelaySignalsUntilEnd(child, all);
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  std::signal(SIGCHLD, on_child);
  if (int error = 0; read(failure[0], &error, sizeof error) > 0) {
    fmt::print(stderr, "innertile: cannot run {}: {}\n", Printable(command[0]),
               std::strerror(error));
    EndLike(status);
  }
  for (const int end : failure) close(end);
  return status;
}

void EndLike(int status) {
  std::fflush(nullptr);
  if (!WIFSIGNALED(status)) _exit(WEXITSTATUS(status));
  const int signal = WTERMSIG(status);
  // The child's core is the one that is wanted.
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
  _exit(kFirstSignalStatus + signal);
}

}  // namespace innertile::tools
