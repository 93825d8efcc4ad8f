#include "support/process.h"

#include <gtest/gtest.h>
#include <windows.h>

// These need windows.h before them.
#include <psapi.h>
#include <tlhelp32.h>

#include <cstdlib>
#include <stdexcept>

namespace innertile::test {
namespace {

int64_t CountThreads() {
  HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
  THREADENTRY32 thread = {.dwSize = sizeof thread};
  int64_t count = 0;
  for (BOOL has = Thread32First(snapshot, &thread); has != 0; has = Thread32Next(snapshot, &thread))
    count += thread.th32OwnerProcessID == GetCurrentProcessId() ? 1 : 0;
  CloseHandle(snapshot);
  return count;
}

}  // namespace

bool IsSanitized() { return false; }

void EndIfHung() {
  const auto wait = [](void*) -> DWORD {
    Sleep(1000 * kHangSeconds);
    return TerminateProcess(GetCurrentProcess(), 1);
  };
  CloseHandle(CreateThread(nullptr, 0, wait, nullptr, 0, nullptr));
}

void KeepToOneCpu() {
  ASSERT_TRUE(
      SetProcessAffinityMask(GetCurrentProcess(), DWORD_PTR{1} << GetCurrentProcessorNumber()));
}

void SetVariable(const char* name, const char* value) {
  _putenv_s(name, value == nullptr ? "" : value);
}

int Aside(const std::function<int()>& body) { return body(); }

void OnAStackOf(size_t bytes, std::function<void()> body) {
  const auto run = [](void* function) -> DWORD {
    (*static_cast<std::function<void()>*>(function))();
    return 0;
  };
  HANDLE thread =
      CreateThread(nullptr, bytes, run, &body, STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
  ASSERT_NE(thread, nullptr);
  WaitForSingleObject(thread, INFINITE);
  CloseHandle(thread);
}

int64_t ProcessStatus(const std::string& field) {
  if (field == "Threads") return CountThreads();
  PROCESS_MEMORY_COUNTERS memory = {};
  GetProcessMemoryInfo(GetCurrentProcess(), &memory, sizeof memory);
  if (field == "VmRSS") return static_cast<int64_t>(memory.WorkingSetSize / 1024);
  if (field == "VmHWM") return static_cast<int64_t>(memory.PeakWorkingSetSize / 1024);
  throw std::runtime_error("Windows has no " + field);
}

}  // namespace innertile::test
