// Every call into the operating system.
#ifndef INNERTILE_RUNTIME_OS_H_
#define INNERTILE_RUNTIME_OS_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace innertile::os {

// Null if refused. Large blocks ask for huge pages, which also spread evenly over the L2's sets.
std::byte* Allocate(size_t bytes);
void Free(std::byte* memory, size_t bytes);

void SleepWhileEqual(const std::atomic<uint32_t>& word, uint32_t value);  // may return early
void WakeAll(const std::atomic<uint32_t>& word);

// Detached, on these CPUs and with all signals blocked. False if the system has no room for it.
// With no `stack_bytes`, its stack has the system's size, which is often 8 MiB.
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

// A bit for each of 8192 CPUs, the most that Linux can be built for.
using CpuSet = std::array<uint64_t, 128>;

// Keeps a thread off some CPUs while it lasts, unless that would leave it none.
class CpuBan {
 public:
  CpuBan(int64_t thread_id, std::span<const int> cpus);
  CpuBan(const CpuBan&) = delete;
  CpuBan& operator=(const CpuBan&) = delete;
  ~CpuBan();

 private:
  int64_t thread_id_;
  CpuSet allowed_ = {};
  bool narrowed_ = false;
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
  bool is_set_ = false;
};

// For all threads of the process, and its children until they exec. Linux refuses where a thread's
// alternate signal stack is too small for AMX's registers, and afterwards refuses such stacks.
bool AskForAmx();

std::vector<std::string> LoadedLibraryPaths();

// Holds a library that the process has loaded already, in whatever scope.
class LoadedLibrary {
 public:
  explicit LoadedLibrary(const std::string& path);
  LoadedLibrary(const LoadedLibrary&) = delete;
  LoadedLibrary& operator=(const LoadedLibrary&) = delete;
  ~LoadedLibrary();

  template <typename Function>
  Function* Find(const char* name) const {  // null if it has none
    return reinterpret_cast<Function*>(Address(name));
  }

 private:
  void* Address(const char* name) const;

  void* handle_;
};

int CurrentCpu();                                 // negative if unknown
std::vector<int> AllowedCpus(int64_t thread_id);  // empty if unknown
int64_t ProcessId();
int64_t ThreadId();
int64_t Nanoseconds();

std::string_view Environment(const char* name);      // empty if unset
std::string ReadSmallFile(const std::string& path);  // empty if unreadable

inline constexpr int kStandardError = 2;
int CreateForAppending(const std::string& path);  // negative on failure
void Write(int file, std::string_view text);
std::string LastErrorText();

}  // namespace innertile::os

#endif  // INNERTILE_RUNTIME_OS_H_
