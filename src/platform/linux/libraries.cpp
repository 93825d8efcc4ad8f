#include "platform/libraries.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <exception>
#include <memory>

#include "platform/os.h"
#include "platform/text.h"

// Before glibc 2.34 these are in libdl, which users of libinnertile.a need not link. A process
// without it has no library to look into.
#pragma weak dladdr
#pragma weak dlclose
#pragma weak dlopen
#pragma weak dlsym

// The linker puts these at the two ends of the module that holds this file.
// NOLINTNEXTLINE(bugprone-reserved-identifier, *-avoid-c-arrays, readability-identifier-naming)
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], _end[];

namespace innertile::os {
namespace {

constexpr size_t kLookupStackBytes = size_t{1} << 20;

// A busy machine runs a new thread within the first of these, and most libraries load within the
// second.
constexpr int64_t kBriefWaitNanoseconds = 50'000'000;
constexpr int64_t kLongWaitNanoseconds = 200'000'000;

// How many threads were given up on, and still wait for the loader's lock.
std::atomic<int> stuck_errands = 0;

// One AskLoader(), as its two threads share it.
struct Errand {
  enum : uint32_t { kStarting, kAtLock, kWorking, kDone, kAbandoned };

  std::atomic<uint32_t> state = kStarting;
  std::exception_ptr failure;

  bool Advance(uint32_t from, uint32_t to) {
    const bool has_advanced = state.compare_exchange_strong(from, to);
    WakeAll(state);
    return has_advanced;
  }
  void WaitWhile(uint32_t value) const {
    while (state == value) SleepWhileEqual(state, value);
  }
};

thread_local bool is_asking = false;

void Ask(const std::function<void()>& lookups) {
  struct Asking {
    Asking() { is_asking = true; }
    ~Asking() { is_asking = false; }
  } asking;
  lookups();
}

void* Lookup(void* scope, const char* name) {
  return &dlsym == nullptr ? nullptr : dlsym(scope, name);
}

const void* ProgramBase() {
  return ModuleAt(reinterpret_cast<void*>(getauxval(AT_ENTRY))).base;  // NOLINT(*-to-ptr)
}

// dladdr() would search all the symbols of another library, which takes up to milliseconds.
bool IsHere(const void* address) { return address >= __ehdr_start && address < _end; }

void* Elsewhere(void* symbol) { return symbol == nullptr || IsHere(symbol) ? nullptr : symbol; }

// The result is false, and nothing has run, if the loader's lock did not come in time.
bool AskOnAnotherThread(const std::function<void()>& lookups, int64_t most_nanoseconds) {
  if (stuck_errands > 0) return false;
  const auto errand = std::make_shared<Errand>();
  const auto run = [errand, &lookups] {
    errand->Advance(Errand::kStarting, Errand::kAtLock);
    ModuleAt(errand.get());  // takes the loader's lock
    if (!errand->Advance(Errand::kAtLock, Errand::kWorking)) {
      --stuck_errands;
      return;
    }
    try {
      Ask(lookups);
    } catch (...) {
      errand->failure = std::current_exception();
    }
    errand->Advance(Errand::kWorking, Errand::kDone);
  };
  if (!StartThread(run, {}, kLookupStackBytes)) {
    Ask(lookups);
    return true;
  }
  errand->WaitWhile(Errand::kStarting);
  SleepWhileEqual(errand->state, Errand::kAtLock, most_nanoseconds);
  if (errand->Advance(Errand::kAtLock, Errand::kAbandoned)) {
    ++stuck_errands;
    return false;
  }
  errand->WaitWhile(Errand::kWorking);
  if (errand->failure) std::rethrow_exception(errand->failure);
  return true;
}

}  // namespace

void AskLoader(const std::function<void()>& lookups) {
  if (is_asking) return lookups();
  // In a library's constructor this thread holds the lock, and dlopen() resets dlerror() anyway.
  if (!AskOnAnotherThread(lookups, kBriefWaitNanoseconds)) Ask(lookups);
}

bool TryAskingLoader(const std::function<void()>& lookups) {
  // A constructor waits for its own workers, which the main thread never is.
  if (ThreadId() != ProcessId()) return AskOnAnotherThread(lookups, kLongWaitNanoseconds);
  AskLoader(lookups);
  return true;
}

bool IsAskingLoader() { return is_asking; }

Library::Library(const void* address) {
  const Module module = ModuleAt(address);
  // The program's path is only its first argument, which dlopen() would look for on disk.
  if (module.base == nullptr || module.base == ProgramBase()) return;
  handle_ = dlopen(std::string(module.path).c_str(), RTLD_LAZY | RTLD_NOLOAD);
}

Library::~Library() {
  if (handle_ != nullptr && !is_kept_) dlclose(handle_);
}

void* Library::Find(const char* name) const {
  return handle_ == nullptr ? nullptr : Elsewhere(dlsym(handle_, name));
}

void* Library::FindHereOrGlobally(const char* name) const {
  void* own = Find(name);
  return own != nullptr ? own : FindInGlobalScope(name);
}

void* FindInGlobalScope(const char* name) {
  void* first = Elsewhere(Lookup(RTLD_DEFAULT, name));
  return first != nullptr ? first : Elsewhere(Lookup(RTLD_NEXT, name));
}

std::vector<void*> FindInAllLibraries(const char* name) {
  std::vector<void*> all;
  for (const LoadedCode& code : LoadedLibraries()) {
    void* found = Library(code.address).Find(name);
    if (found != nullptr && std::ranges::count(all, found) == 0) all.push_back(found);
  }
  return all;
}

bool IsDivertedHere(const char* name) {
  // RTLD_DEFAULT would search this module's own scope too.
  return &dlopen != nullptr && IsHere(dlsym(dlopen(nullptr, RTLD_LAZY), name));
}

// The list is from /proc, since dl_iterate_phdr can wait for ever: for threadpoolctl, which takes
// Python's lock inside it, or in a child that was forked while another thread was inside it.
std::vector<LoadedCode> LoadedLibraries(const std::string& process) {
  std::vector<LoadedCode> libraries;
  const std::string maps = ReadSmallFile("/proc/" + process + "/maps");
  for (std::string_view lines = maps; !lines.empty();) {
    const std::string_view line = TakeUntil(lines, '\n');
    const size_t slash = line.find('/');
    if (slash == std::string_view::npos || line.find(" r-xp ") == std::string_view::npos) continue;
    uintptr_t first = 0;
    uintptr_t end = 0;
    std::from_chars(std::from_chars(line.begin(), line.end(), first, 16).ptr + 1, line.end(), end,
                    16);
    const auto* address = reinterpret_cast<const char*>(first);  // NOLINT(*-to-ptr)
    libraries.push_back({std::string(line.substr(slash)), address, end - first});
  }
  return libraries;
}

bool IsLoaded(std::string_view file) {
  return std::ranges::any_of(LoadedLibraries(),
                             [&](const LoadedCode& code) { return code.File().starts_with(file); });
}

int64_t BytesOfLoadedCode() {
  return NumberAfter("VmLib:", ReadSmallFile("/proc/self/status")).value_or(0) * 1024;
}

Module ModuleAt(const void* address) {
  Dl_info info = {};
  if (&dladdr == nullptr || dladdr(address, &info) == 0) return {};
  return {info.dli_fbase, info.dli_fname};
}

}  // namespace innertile::os
