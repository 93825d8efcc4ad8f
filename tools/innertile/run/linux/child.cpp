#include "innertile/run/child.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <system_error>

#include "common/text.h"
#include "platform/os.h"
#include "platform/text.h"

namespace innertile::tools {
namespace {

constexpr int kFirstSignalStatus = 128;

[[noreturn]] void ThrowErrno(const char* what) {
  throw std::system_error(errno, std::generic_category(), what);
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

int RelaySignalsUntilEnd(pid_t child, const sigset_t& signals,
                         const std::function<void(pid_t)>& on_signal) {
  for (;;) {
    siginfo_t info = {};
    const int signal = sigwaitinfo(&signals, &info);
    if (signal > 0 && signal != SIGCHLD && on_signal) on_signal(child);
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

Ending RunChild(const Child& spec) {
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
  const auto start = std::chrono::steady_clock::now();
  const pid_t child = fork();
  if (child == 0) {
    // SIGKILL cannot be passed on.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(kCannotRun);
    std::signal(SIGCHLD, on_child);
    if (spec.input != nullptr) dup2(fileno(spec.input), STDIN_FILENO);
    if (spec.output != nullptr) dup2(fileno(spec.output), STDOUT_FILENO);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    Become(spec.command, spec.settings, failure[1]);
  }
  if (child < 0) ThrowErrno("cannot start a process");
  const int status = RelaySignalsUntilEnd(child, all, spec.on_signal);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  std::signal(SIGCHLD, on_child);
  const Ending ending = {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 0,
                         .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                         .seconds = time.count()};
  if (int error = 0; read(failure[0], &error, sizeof error) > 0) {
    EndLike(ending, fmt::format("innertile: cannot run {}: {}\n", Printable(spec.command[0]),
                                std::strerror(error)));
  }
  for (const int end : failure) close(end);
  return ending;
}

void EndLike(const Ending& ending, std::string_view last_words) {
  // A closed stderr must not cost the command its status.
  std::signal(SIGPIPE, SIG_IGN);
  std::fflush(nullptr);
  os::WriteToStandardError(last_words);
  const int signal = ending.signal;
  if (signal == 0) _exit(ending.status);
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

std::string FoundInPath(const std::string& program) {
  if (program.find('/') != std::string::npos) return program;
  const std::string search_path = os::Environment("PATH");
  for (std::string_view folders = search_path; !folders.empty();) {
    std::string path = fmt::format("{}/{}", TakeUntil(folders, ':'), program);
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return program;
}

FILE* OpenNothing() { return std::fopen("/dev/null", "r+e"); }

FILE* OpenScratchFile() { return std::tmpfile(); }

bool RewindInput() {
  static const off_t kStart = lseek(STDIN_FILENO, 0, SEEK_CUR);
  return kStart >= 0 && lseek(STDIN_FILENO, kStart, SEEK_SET) >= 0;
}

}  // namespace innertile::tools
