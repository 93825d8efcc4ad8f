// Memory, threads, time and files, as the operating system gives them. Innertile is a guest in
// other programs, so nothing here keeps a descriptor, and what only tunes may be left undone.
#ifndef INNERTILE_PLATFORM_OS_H_
#define INNERTILE_PLATFORM_OS_H_

#include <array>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace innertile::os {

// The result is null if the system refuses. On Linux, large blocks ask for huge pages, which also
// spread evenly over the L2's sets.
std::byte* Allocate(size_t bytes);
void Free(std::byte* memory, size_t bytes);

// The sleep may end early.
void SleepWhileEqual(const std::atomic<uint32_t>& word, uint32_t value,
                     std::optional<int64_t> most_nanoseconds = std::nullopt);
void WakeAll(const std::atomic<uint32_t>& word);
// Lets a thread that waits for this one's core have it now.
void OfferCore();

// The thread is detached, and on Linux blocks all signals. With no `cpus` it keeps its creator's,
// and with no `stack_bytes` its stack has the system's size, often 8 MiB. False if there is no room
// for it.
bool StartThread(std::function<void()> body, std::span<const int> cpus,
                 std::optional<size_t> stack_bytes);
void InChildAfterFork(void (*handler)());
void AroundFork(void (*before)(), void (*after)());  // `after` runs in both processes

class ThreadCleanup {
 public:
  virtual void Run() = 0;
  ThreadCleanup* next = nullptr;

 protected:
  ~ThreadCleanup() = default;
};

// Runs it when the calling thread ends, but not when the process does. False if there is no room.
bool AtThreadExit(ThreadCleanup& cleanup);

// A bit for each of 8192 CPUs, the most that Linux can be built for. On Windows, each word is a
// processor group.
using CpuSet = std::array<uint64_t, 128>;

CpuSet SetOf(std::span<const int> cpus);
std::vector<int> CpusIn(const CpuSet& set);

// Keeps a thread off some CPUs while it lasts. It leaves alone a thread that would have none left,
// or that someone else has moved since it was given `own` CPUs.
class CpuBan {
 public:
  CpuBan(int64_t thread_id, const CpuSet& own, std::span<const int> cpus);
  CpuBan(const CpuBan&) = delete;
  CpuBan& operator=(const CpuBan&) = delete;
  ~CpuBan();

 private:
  [[maybe_unused]] int64_t thread_id_;
  [[maybe_unused]] const CpuSet& own_;
  std::optional<CpuSet> narrowed_;
};

// While it lasts, the pages that this thread is first to touch are dealt out to these NUMA nodes.
// It does nothing if there are none, or where the thread or the memory has a policy of its own.
class Interleaving {
 public:
  explicit Interleaving(std::span<const int> nodes);
  Interleaving(const Interleaving&) = delete;
  Interleaving& operator=(const Interleaving&) = delete;
  ~Interleaving();

 private:
  [[maybe_unused]] bool is_set_ = false;
};

// The permission holds for all threads of the process, and for its children until they exec. Linux
// refuses where a thread's alternate signal stack is too small for AMX's registers, and afterwards
// refuses such stacks.
bool AskForAmx();

int CurrentCpu();                                 // -1 if unknown, as on Windows
std::vector<int> AllowedCpus(int64_t thread_id);  // empty if unknown, as on Windows
int64_t ProcessId();
int64_t ThreadId();
int64_t Nanoseconds();

// Text and paths are UTF-8.
std::string Environment(const char* name);           // empty if unset
std::string ReadSmallFile(const std::string& path);  // empty if unreadable
bool Exists(const std::string& path);

void WriteToStandardError(std::string_view text);

// The host may cancel a thread in a call that, without Innertile, has no point of cancellation.
class CancellationBan {
 public:
  CancellationBan();
  CancellationBan(const CancellationBan&) = delete;
  CancellationBan& operator=(const CancellationBan&) = delete;
  ~CancellationBan();

 private:
  [[maybe_unused]] int before_ = 0;
};

// Puts errno back as it was, when it goes out of scope.
class ErrnoKeeper {
 public:
  ErrnoKeeper() = default;
  ErrnoKeeper(const ErrnoKeeper&) = delete;
  ErrnoKeeper& operator=(const ErrnoKeeper&) = delete;
  ~ErrnoKeeper() { errno = saved_; }

 private:
  int saved_ = errno;
};

}  // namespace innertile::os

#endif  // INNERTILE_PLATFORM_OS_H_
