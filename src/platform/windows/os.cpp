#include "platform/os.h"

#include <chrono>
#include <memory>
#include <new>
#include <utility>

#include "model/arithmetic.h"
#include "platform/windows/win32.h"

namespace innertile::os {
namespace {

// Workers may be asleep in this module's code, so it stays loaded.
[[gnu::constructor]] void StayLoaded() {
  HMODULE self = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                     reinterpret_cast<LPCWSTR>(&StayLoaded), &self);
}

DWORD WINAPI RunThread(void* owned_body) {
  (*std::unique_ptr<std::function<void()>>(static_cast<std::function<void()>*>(owned_body)))();
  return 0;
}

// A thread runs in one processor group, and Windows 10 would put all in the same. So they are dealt
// out in turn.
void MoveToNextGroup(HANDLE thread, std::span<const int> cpus) {
  if (cpus.empty() || cpus.front() / 64 == cpus.back() / 64) return;
  static std::atomic<unsigned> turns = 0;
  const CpuSet set = SetOf(cpus);
  unsigned group = 0;
  do {
    group = ++turns % set.size();
  } while (set[group] == 0);
  const GROUP_AFFINITY affinity = {.Mask = set[group], .Group = static_cast<WORD>(group)};
  SetThreadGroupAffinity(thread, &affinity, nullptr);
}

thread_local ThreadCleanup* first_cleanup = nullptr;

void NTAPI RunCleanups(void* /*module*/, DWORD reason, void* /*reserved*/) {
  while (reason == DLL_THREAD_DETACH && first_cleanup != nullptr) {
    std::exchange(first_cleanup, first_cleanup->next)->Run();
  }
}

// The loader calls what this section lists as each thread starts and ends.
[[gnu::section(".CRT$XLB"), gnu::used]] const PIMAGE_TLS_CALLBACK kThreadCallback = RunCleanups;

}  // namespace

// Large pages would take a privilege that users do not have.
std::byte* Allocate(size_t bytes) {
  return static_cast<std::byte*>(
      VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE));
}

void Free(std::byte* memory, size_t /*bytes*/) {
  if (memory != nullptr) VirtualFree(memory, 0, MEM_RELEASE);
}

void SleepWhileEqual(const std::atomic<uint32_t>& word, uint32_t value,
                     std::optional<int64_t> most_nanoseconds) {
  const DWORD milliseconds =
      most_nanoseconds ? static_cast<DWORD>(CeilDiv(*most_nanoseconds, 1'000'000)) : INFINITE;
  WaitOnAddress(const_cast<std::atomic<uint32_t>*>(&word), &value, sizeof value, milliseconds);
}

void WakeAll(const std::atomic<uint32_t>& word) {
  WakeByAddressAll(const_cast<std::atomic<uint32_t>*>(&word));
}

void OfferCore() { SwitchToThread(); }

bool StartThread(std::function<void()> body, std::span<const int> cpus,
                 std::optional<size_t> stack_bytes) {
  auto* owned_body = new (std::nothrow) std::function<void()>(std::move(body));
  if (owned_body == nullptr) return false;
  // The program's own size is often only 1 MiB.
  HANDLE thread = CreateThread(nullptr, stack_bytes.value_or(8 * kMiB), RunThread, owned_body,
                               STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
  if (thread == nullptr) {
    delete owned_body;
    return false;
  }
  MoveToNextGroup(thread, cpus);
  CloseHandle(thread);
  return true;
}

// Windows has no fork, and no thread can be cancelled.
void InChildAfterFork(void (* /*handler*/)()) {}
void AroundFork(void (* /*before*/)(), void (* /*after*/)()) {}
CancellationBan::CancellationBan() = default;
CancellationBan::~CancellationBan() {}  // NOLINT(*-equals-default): Linux's has work to do.

bool AtThreadExit(ThreadCleanup& cleanup) {
  cleanup.next = std::exchange(first_cleanup, &cleanup);
  return true;
}

// Windows wakes a thread on an idle core by itself, and chooses the nodes of pages.
CpuBan::CpuBan(int64_t thread_id, const CpuSet& own, std::span<const int> /*cpus*/)
    : thread_id_(thread_id), own_(own) {}
CpuBan::~CpuBan() {}  // NOLINT(*-equals-default): Linux's has work to do.
Interleaving::Interleaving(std::span<const int> /*nodes*/) {}
Interleaving::~Interleaving() {}  // NOLINT(*-equals-default): Linux's has work to do.
int CurrentCpu() { return -1; }
std::vector<int> AllowedCpus(int64_t /*thread_id*/) { return {}; }

// Windows 11 makes room for the registers when a thread first uses them.
bool AskForAmx() {
  constexpr int kTileData = 18;
  return (GetEnabledXStateFeatures() >> kTileData & 1) != 0;
}

int64_t ProcessId() { return GetCurrentProcessId(); }
int64_t ThreadId() { return GetCurrentThreadId(); }

int64_t Nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Each C runtime in a process has its own copy of the variables, so this asks the system.
std::string Environment(const char* name) {
  const std::wstring wide_name = ToUtf16(name);
  std::wstring value(GetEnvironmentVariableW(wide_name.c_str(), nullptr, 0), L'\0');
  const DWORD length =
      GetEnvironmentVariableW(wide_name.c_str(), value.data(), static_cast<DWORD>(value.size()));
  return length < value.size() ? ToUtf8({value.data(), length}) : "";
}

std::string ReadSmallFile(const std::string& path) {
  std::string text;
  HANDLE file = CreateFileW(ToUtf16(path).c_str(), GENERIC_READ,
                            FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                            OPEN_EXISTING, 0, nullptr);
  if (file == INVALID_HANDLE_VALUE) return text;
  std::array<char, 4096> page;
  for (DWORD length = 0;
       ReadFile(file, page.data(), page.size(), &length, nullptr) != 0 && length > 0;) {
    text.append(page.data(), length);
  }
  CloseHandle(file);
  return text;
}

bool Exists(const std::string& path) {
  return GetFileAttributesW(ToUtf16(path).c_str()) != INVALID_FILE_ATTRIBUTES;
}

// Only in a console program does the C runtime tell the system that it has moved its stderr. In any
// other, the system's handle may by now be one of the program's files.
void WriteToStandardError(std::string_view text) {
  if (HeadersOf(GetModuleHandleW(nullptr)).Subsystem == IMAGE_SUBSYSTEM_WINDOWS_CUI) {
    Write(GetStdHandle(STD_ERROR_HANDLE), text);
  } else {
    OutputDebugStringW(ToUtf16(text).c_str());
  }
}

}  // namespace innertile::os
