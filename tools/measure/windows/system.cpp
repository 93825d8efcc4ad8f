#include "measure/system.h"

#include <cpuid.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "platform/cpu.h"
#include "platform/os.h"
#include "platform/process_cpus.h"
#include "platform/topology.h"
#include "platform/windows/win32.h"

// This needs windows.h before it.
#include <tlhelp32.h>

namespace innertile::measure {
namespace {

using Handle = std::unique_ptr<void, decltype(&CloseHandle)>;

Handle Own(HANDLE handle) {
  return {handle == INVALID_HANDLE_VALUE ? nullptr : handle, CloseHandle};
}

template <typename Function>
Function* FromNtdll(const char* name) {
  auto* address = reinterpret_cast<void*>(GetProcAddress(GetModuleHandleW(L"ntdll.dll"), name));
  return reinterpret_cast<Function*>(address);
}

// The CPUs are of one processor group.
void SetAffinity(DWORD id, const std::vector<int>& cpus) {
  const Handle thread = Own(OpenThread(THREAD_SET_INFORMATION | THREAD_QUERY_INFORMATION, 0, id));
  if (thread == nullptr) return;  // It has ended.
  const auto group = static_cast<WORD>(cpus.front() / 64);
  const GROUP_AFFINITY affinity = {.Mask = os::SetOf(cpus)[group], .Group = group};
  if (SetThreadGroupAffinity(thread.get(), &affinity, nullptr) == 0 &&
      GetLastError() != ERROR_ACCESS_DENIED) {  // which is what one that is ending gives
    os::ThrowLastError("cannot set a thread's affinity");
  }
}

}  // namespace

std::string CpuName() {
  std::array<unsigned, 4> words = {};
  __cpuid(1, words[0], words[1], words[2], words[3]);
  const auto field = [&](int first, int bits) { return words[0] >> first & ((1U << bits) - 1); };
  return fmt::format("{} (family {}, model {})", CpuBrand(), field(8, 4) + field(20, 8),
                     16 * field(16, 4) + field(4, 4));
}

// GetVersionEx would say Windows 8 to a program that has no manifest.
std::string SystemName() {
  OSVERSIONINFOW version = {.dwOSVersionInfoSize = sizeof version};
  FromNtdll<LONG(OSVERSIONINFOW*)>("RtlGetVersion")(&version);
  auto* wine = FromNtdll<const char*()>("wine_get_version");
  return fmt::format("Windows {}.{}.{} on x86_64{}", version.dwMajorVersion, version.dwMinorVersion,
                     version.dwBuildNumber,
                     wine == nullptr ? "" : fmt::format(", under Wine {}", wine()));
}

std::vector<int> AllowedCpus() {
  std::vector<int> cpus = ProcessCpus();
  if (cpus.front() / 64 != cpus.back() / 64) return {};
  const Topology topology = ReadTopology();
  std::ranges::sort(cpus, {}, [&](int cpu) {
    const Core core = topology.core_of(cpu);
    return std::pair(!core.cpus.empty() && core.cpus.front() != cpu, cpu);
  });
  return cpus;
}

void PinThisThread(int cpu) { SetAffinity(GetCurrentThreadId(), {cpu}); }

void PinThread(int thread_id, int cpu) { SetAffinity(thread_id, {cpu}); }

void ConfineAllThreads(const std::vector<int>& cpus) {
  const Handle threads = Own(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0));
  if (threads == nullptr) os::ThrowLastError("cannot list the threads");
  THREADENTRY32 entry = {.dwSize = sizeof entry};
  for (BOOL found = Thread32First(threads.get(), &entry); found != 0;
       found = Thread32Next(threads.get(), &entry)) {
    if (entry.th32OwnerProcessID == GetCurrentProcessId()) SetAffinity(entry.th32ThreadID, cpus);
  }
}

// Windows has no cheap way to ask whether a thread runs, so this outlasts the spinning of the pool
// and of a Team. A sleep would take a whole tick of 16 ms.
void WaitForOtherThreadsToSleep() {
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(2);
  while (std::chrono::steady_clock::now() < end) SwitchToThread();
}

// Large pages would take a privilege that users do not have.
void AdviseHugePages(void* /*data*/, size_t /*bytes*/) {}

// An older console does not know the escape sequence that clears a line.
void ShowProgress(std::string_view text) {
  static size_t shown = 0;
  if (DWORD mode = 0; GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode) == 0) return;
  const std::string blanks(std::exchange(shown, text.size()), ' ');
  os::WriteToStandardError(fmt::format("\r{}\r{}", blanks, text));
}

std::shared_ptr<std::byte> MapTemporaryFile(std::span<const std::byte> bytes) {
  const auto require = [](bool holds) {
    if (!holds) os::ThrowLastError("cannot map a temporary file of weights");
  };
  std::array<wchar_t, MAX_PATH + 1> folder;
  std::array<wchar_t, MAX_PATH + 1> path;
  require(GetTempPathW(folder.size(), folder.data()) != 0 &&
          GetTempFileNameW(folder.data(), L"inn", 0, path.data()) != 0);
  const Handle file = Own(CreateFileW(path.data(), GENERIC_READ | GENERIC_WRITE, 0, nullptr,
                                      OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE, nullptr));
  require(file != nullptr &&
          os::Write(file.get(), {reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
  const Handle mapping = Own(CreateFileMappingW(file.get(), nullptr, PAGE_READONLY, 0, 0, nullptr));
  require(mapping != nullptr);
  auto* view = static_cast<std::byte*>(MapViewOfFile(mapping.get(), FILE_MAP_READ, 0, 0, 0));
  require(view != nullptr);
  const volatile std::byte* first = view;
  for (size_t offset = 0; offset < bytes.size(); offset += 4096) {
    static_cast<void>(std::byte{first[offset]});
  }
  return {view, UnmapViewOfFile};
}

}  // namespace innertile::measure
