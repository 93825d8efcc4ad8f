// The `innertile` that a wheel puts on the path. It starts the real one, which lies in the package,
// with the very same command line, and ends with it.
#include <stdio.h>
#include <wchar.h>
#include <windows.h>

enum { kNotFound = 127, kLongestPath = 32768, kMostUtf8Bytes = 3 * kLongestPath };

// Python's installer writes the script beside this program, and it prints the real program's path.
static BOOL AskForPath(wchar_t* path) {
  static wchar_t script[kLongestPath + MAX_PATH];
  if (GetModuleFileNameW(NULL, script, kLongestPath) == 0) return FALSE;
  wcscpy_s(wcsrchr(script, L'\\') + 1, MAX_PATH, L"innertile-path.exe");

  SECURITY_ATTRIBUTES inherited = {.nLength = sizeof inherited, .bInheritHandle = TRUE};
  STARTUPINFOW startup = {.cb = sizeof startup,
                          .dwFlags = STARTF_USESTDHANDLES,
                          .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
                          .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
  HANDLE output = NULL;
  PROCESS_INFORMATION child;
  if (!CreatePipe(&output, &startup.hStdOutput, &inherited, 0) ||
      !CreateProcessW(script, NULL, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &child)) {
    return FALSE;
  }
  CloseHandle(startup.hStdOutput);
  static char text[kMostUtf8Bytes];
  DWORD bytes = 0;
  DWORD more = 0;
  while (ReadFile(output, text + bytes, sizeof text - bytes, &more, NULL) && more > 0) {
    bytes += more;
  }
  CloseHandle(output);
  return MultiByteToWideChar(CP_UTF8, 0, text, (int)bytes, path, kLongestPath) > 0;
}

// Whoever ends this program means the real one. What that one starts stays out of the job.
static void TieToThisProcess(HANDLE process) {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                     JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE |
                                                     JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK};
  HANDLE job = CreateJobObjectW(NULL, NULL);
  SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
  AssignProcessToJobObject(job, process);
}

// The console sends Ctrl+C to the real program too, which decides what it means.
static BOOL WINAPI KeepWaiting(DWORD event) {
  return event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT;
}

int main(void) {
  static wchar_t path[kLongestPath + MAX_PATH];
  STARTUPINFOW startup;
  GetStartupInfoW(&startup);
  PROCESS_INFORMATION child;
  if (!AskForPath(path) || wcscat_s(path, ARRAYSIZE(path), L".exe") != 0 ||
      !CreateProcessW(path, GetCommandLineW(), NULL, NULL, TRUE, CREATE_SUSPENDED, NULL, NULL,
                      &startup, &child)) {
    fputs("innertile: cannot find the package through innertile-path.exe; install it again\n",
          stderr);
    return kNotFound;
  }
  TieToThisProcess(child.hProcess);
  SetConsoleCtrlHandler(KeepWaiting, TRUE);
  ResumeThread(child.hThread);
  WaitForSingleObject(child.hProcess, INFINITE);
  DWORD status = kNotFound;
  GetExitCodeProcess(child.hProcess, &status);
  return (int)status;
}
