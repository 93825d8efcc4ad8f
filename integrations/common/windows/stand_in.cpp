#include "common/windows/stand_in.h"

#include <stdexcept>
#include <system_error>

#include "common/windows/command_line.h"
#include "platform/process_limits.h"

namespace innertile {
namespace {

HANDLE Inherited(HANDLE replacement, DWORD standard) {
  HANDLE handle = replacement == nullptr ? GetStdHandle(standard) : replacement;
  SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
  return handle;
}

PROCESS_INFORMATION CreateSuspended(const CommandLine& line, Redirection redirection) {
  STARTUPINFOW startup;
  GetStartupInfoW(&startup);
  startup.lpReserved = nullptr;
  // A C runtime finds its descriptors in these bytes, and prefers them to the handles below.
  if (redirection.input != nullptr || redirection.output != nullptr) {
    startup.cbReserved2 = 0;
    startup.lpReserved2 = nullptr;
  }
  startup.dwFlags |= STARTF_USESTDHANDLES;
  startup.hStdInput = Inherited(redirection.input, STD_INPUT_HANDLE);
  startup.hStdOutput = Inherited(redirection.output, STD_OUTPUT_HANDLE);
  startup.hStdError = Inherited(nullptr, STD_ERROR_HANDLE);
  PROCESS_INFORMATION child = {};
  if (CreateProcessW(os::ToUtf16(line.program).c_str(), os::ToUtf16(line.text).data(), nullptr,
                     nullptr, TRUE, CREATE_SUSPENDED, nullptr, nullptr, &startup, &child) == 0) {
    throw std::runtime_error(std::system_category().message(static_cast<int>(GetLastError())));
  }
  return child;
}

// The console tells all of its processes, and the child decides whether to end.
BOOL WINAPI OutliveInterrupt(DWORD event) {
  return event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT ? TRUE : FALSE;
}

bool IsUnderLimits() {
  constexpr DWORD kMemory =
      JOB_OBJECT_LIMIT_PROCESS_MEMORY | JOB_OBJECT_LIMIT_JOB_MEMORY | JOB_OBJECT_LIMIT_WORKINGSET;
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION own = {};
  QueryInformationJobObject(nullptr, JobObjectExtendedLimitInformation, &own, sizeof own, nullptr);
  return (own.BasicLimitInformation.LimitFlags & kMemory) != 0 || ReadCpuQuota().has_value();
}

// The child ends with the job's handle, and its own children go on. A process sees the limits of
// its innermost job alone, so there is no job where it would hide a container's.
HANDLE JobAround(HANDLE process) {
  if (IsUnderLimits()) return nullptr;
  HANDLE job = CreateJobObjectW(nullptr, nullptr);
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {};
  limits.BasicLimitInformation.LimitFlags =
      JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK;
  SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
  AssignProcessToJobObject(job, process);
  return job;
}

}  // namespace

DWORD StandInFor(const std::string& path, std::span<const std::string> arguments,
                 Redirection redirection) {
  const PROCESS_INFORMATION child = CreateSuspended(CommandLineOf(path, arguments), redirection);
  HANDLE job = JobAround(child.hProcess);
  SetConsoleCtrlHandler(OutliveInterrupt, TRUE);
  ResumeThread(child.hThread);
  WaitForSingleObject(child.hProcess, INFINITE);
  DWORD status = 0;
  GetExitCodeProcess(child.hProcess, &status);
  // The console may tell this process of the Ctrl-C after the child has ended by it.
  if (status == 0) SetConsoleCtrlHandler(OutliveInterrupt, FALSE);
  for (HANDLE handle : {child.hThread, child.hProcess, job}) {
    if (handle != nullptr) CloseHandle(handle);
  }
  return status;
}

}  // namespace innertile
