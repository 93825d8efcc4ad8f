#include "platform/os.h"

#include <fcntl.h>
#include <link.h>
#include <linux/futex.h>
#include <linux/mempolicy.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <new>
#include <optional>
#include <utility>

#include "platform/linux/descriptors.h"

namespace innertile::os {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

// A seccomp filter may kill for a call that only tunes, as systemd's ~@resources does, and nothing
// tells what a filter allows. One can come at any time, so this is asked before each such call.
bool MayTune() { return prctl(PR_GET_SECCOMP) <= 0; }

bool GetAffinity(int64_t thread_id, CpuSet& set) {
  return syscall(SYS_sched_getaffinity, thread_id, sizeof set, set.data()) > 0;
}

bool SetAffinity(int64_t thread_id, const CpuSet& set) {
  return MayTune() && syscall(SYS_sched_setaffinity, thread_id, sizeof set, set.data()) == 0;
}

bool HasAffinity(int64_t thread_id, const CpuSet& expected) {
  CpuSet set = {};
  return GetAffinity(thread_id, set) && set == expected;
}

size_t WholePages(size_t bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return (bytes + page - 1) / page * page;
}

// glibc takes the program's thread-local variables out of each stack, however large they are.
size_t thread_local_bytes = 0;

[[gnu::constructor(101)]] void MeasureThreadLocals() {
  const auto add = [](dl_phdr_info* object, size_t /*size*/, void* /*unused*/) {
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type == PT_TLS) thread_local_bytes += segment.p_memsz + segment.p_align;
    }
    return 0;
  };
  dl_iterate_phdr(add, nullptr);
}

void* RunThread(void* owned_body) {
  pthread_setname_np(pthread_self(), "innertile");
  (*std::unique_ptr<std::function<void()>>(static_cast<std::function<void()>*>(owned_body)))();
  return nullptr;
}

// A new thread inherits the CPUs of its creator, which may be pinned to one.
void MoveTo(pthread_t thread, std::span<const int> cpus) {
  if (cpus.empty() || !MayTune()) return;
  const CpuSet set = SetOf(cpus);
  pthread_setaffinity_np(thread, sizeof set, reinterpret_cast<const cpu_set_t*>(set.data()));
}

// Its value is the first of a thread's cleanups.
std::optional<pthread_key_t> cleanups_key;

void RunCleanups(void* first) {
  for (auto* cleanup = static_cast<ThreadCleanup*>(first); cleanup != nullptr;) {
    std::exchange(cleanup, cleanup->next)->Run();
  }
}

}  // namespace

std::byte* Allocate(size_t bytes) {
  bytes = WholePages(bytes);
  const size_t slack = bytes >= kHugePage ? kHugePage : 0;
  void* mapped =
      mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  auto* memory = static_cast<std::byte*>(mapped);
  if (slack == 0) return memory;
  const size_t before = -reinterpret_cast<uintptr_t>(memory) % kHugePage;
  if (before > 0) munmap(memory, before);
  munmap(memory + before + bytes, slack - before);
  madvise(memory + before, bytes, MADV_HUGEPAGE);
  return memory + before;
}

void Free(std::byte* memory, size_t bytes) {
  if (memory != nullptr) munmap(memory, WholePages(bytes));
}

void SleepWhileEqual(const std::atomic<uint32_t>& word, uint32_t value,
                     std::optional<int64_t> most_nanoseconds) {
  const auto [seconds, rest] = std::lldiv(most_nanoseconds.value_or(0), 1'000'000'000);
  const timespec most = {seconds, rest};
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, most_nanoseconds ? &most : nullptr, nullptr,
          0);
}

void WakeAll(const std::atomic<uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

bool StartThread(std::function<void()> body, std::span<const int> cpus,
                 std::optional<size_t> stack_bytes) {
  auto* owned_body = new (std::nothrow) std::function<void()>(std::move(body));
  if (owned_body == nullptr) return false;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (stack_bytes) {
    pthread_attr_setstacksize(&attributes, WholePages(*stack_bytes + thread_local_bytes));
  }
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  // A fault in a worker must still reach the program's crash handler.
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&all, fault);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  const bool started = pthread_create(&thread, &attributes, RunThread, owned_body) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_attr_destroy(&attributes);
  if (started) {
    MoveTo(thread, cpus);
    pthread_detach(thread);
  } else {
    delete owned_body;
  }
  return started;
}

void InChildAfterFork(void (*handler)()) { pthread_atfork(nullptr, nullptr, handler); }
void AroundFork(void (*before)(), void (*after)()) { pthread_atfork(before, after, after); }

bool AtThreadExit(ThreadCleanup& cleanup) {
  // Unlike a static's guard, this starts afresh in a child that was forked halfway through it.
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    if (pthread_key_t key; pthread_key_create(&key, RunCleanups) == 0) cleanups_key = key;
  });
  if (!cleanups_key) return false;
  cleanup.next = static_cast<ThreadCleanup*>(pthread_getspecific(*cleanups_key));
  return pthread_setspecific(*cleanups_key, &cleanup) == 0;
}

CpuBan::CpuBan(int64_t thread_id, const CpuSet& own, std::span<const int> cpus)
    : thread_id_(thread_id), own_(own) {
  CpuSet rest = SetOf(cpus);
  for (size_t word = 0; word < rest.size(); ++word) rest[word] = own[word] & ~rest[word];
  if (rest == CpuSet{} || rest == own || !HasAffinity(thread_id, own)) return;
  if (SetAffinity(thread_id, rest)) narrowed_ = rest;
}

CpuBan::~CpuBan() {
  if (narrowed_ && HasAffinity(thread_id_, *narrowed_)) SetAffinity(thread_id_, own_);
}

Interleaving::Interleaving(std::span<const int> nodes) {
  int mode = 0;
  if (nodes.empty() || !MayTune()) return;
  if (syscall(SYS_get_mempolicy, &mode, nullptr, 0L, nullptr, 0L) != 0) return;
  if (mode != MPOL_DEFAULT) return;
  std::array<uint64_t, 16> set = {};  // 1,024 nodes, the most that Linux can be built for
  constexpr int64_t kNodes = 8 * sizeof set;
  for (const int node : nodes) {
    if (node < kNodes) set[node / 64] |= uint64_t{1} << node % 64;
  }
  is_set_ = syscall(SYS_set_mempolicy, int64_t{MPOL_INTERLEAVE}, set.data(), kNodes + 1) == 0;
}

Interleaving::~Interleaving() {
  if (is_set_) syscall(SYS_set_mempolicy, int64_t{MPOL_DEFAULT}, nullptr, 0L);
}

bool AskForAmx() {
#ifdef __x86_64__
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM, which older headers lack
  constexpr int kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

void OfferCore() { sched_yield(); }

int CurrentCpu() { return sched_getcpu(); }

std::vector<int> AllowedCpus(int64_t thread_id) {
  CpuSet set = {};
  return GetAffinity(thread_id, set) ? CpusIn(set) : std::vector<int>();
}

int64_t ProcessId() { return getpid(); }
int64_t ThreadId() { return syscall(SYS_gettid); }

int64_t Nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::string Environment(const char* name) {
  const char* value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

CancellationBan::CancellationBan() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
CancellationBan::~CancellationBan() { pthread_setcancelstate(before_, nullptr); }

std::string ReadSmallFile(const std::string& path) {
  const CancellationBan ban;
  std::string text;
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return text;
  // /proc gives at most a page at a time, and a container's list of cgroups can be longer.
  std::array<char, 4096> page;
  for (ssize_t length = 0; (length = read(file, page.data(), page.size())) > 0;) {
    text.append(page.data(), length);
  }
  close(file);
  return text;
}

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool Write(int file, std::string_view text) {
  const CancellationBan ban;
  // A pipe that has lost its reader would end the host, which may never write to it itself.
  sigset_t broken_pipe;
  sigset_t mask;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &mask);
  int error = 0;
  while (!text.empty() && error == 0) {
    const ssize_t written = write(file, text.data(), text.size());
    if (written < 0 && errno != EINTR) error = errno;
    if (written > 0) text.remove_prefix(written);
  }
  constexpr timespec kAtOnce = {};
  if (error == EPIPE) sigtimedwait(&broken_pipe, nullptr, &kAtOnce);
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  if (error != 0) errno = error;
  return error == 0;
}

void WriteToStandardError(std::string_view text) { Write(STDERR_FILENO, text); }

}  // namespace innertile::os
