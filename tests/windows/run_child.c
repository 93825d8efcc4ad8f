// What the tests of `innertile run` and `innertile compare` start. Its first word is its task.
#include <io.h>
#include <process.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>
#include <windows.h>

static void AppendWords(int count, wchar_t** words) {
  FILE* file = fopen("words", "ab");
  for (int i = 0; i < count; ++i) fwrite(words[i], sizeof(wchar_t), wcslen(words[i]) + 1, file);
}

static void AppendInput(void) {
  FILE* file = fopen("input", "ab");
  for (int c = getchar(); c != EOF; c = getchar()) fputc(c, file);
}

static BOOL WINAPI EndSlowly(DWORD event) {
  Sleep(300);
  ExitProcess(event == CTRL_C_EVENT ? 42 : 1);
}

static void PressCtrlC(void) {
  SetConsoleCtrlHandler(EndSlowly, TRUE);
  if (GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0)) Sleep(20000);
}

static HANDLE StartInNewConsole(wchar_t* line) {
  STARTUPINFOW startup = {.cb = sizeof startup};
  PROCESS_INFORMATION child;
  SetConsoleCtrlHandler(NULL, FALSE);
  if (!CreateProcessW(NULL, line, NULL, NULL, FALSE, CREATE_NO_WINDOW, NULL, NULL, &startup,
                      &child))
    exit(1);
  return child.hProcess;
}

// Linux would see only 8 of its bits.
static void PrintStatusOf(wchar_t* line) {
  HANDLE child = StartInNewConsole(line);
  DWORD status = 0;
  WaitForSingleObject(child, INFINITE);
  GetExitCodeProcess(child, &status);
  printf("%lu", status);
}

static void Linger(void) {
  CreateMutexA(NULL, TRUE, "run_child lingers");
  Sleep(40000);
}

// A mutex is abandoned when its owner ends.
static void KillOnceItLingers(wchar_t* line) {
  HANDLE parent = StartInNewConsole(line);
  HANDLE mutex = NULL;
  for (int i = 0; i < 300 && mutex == NULL; ++i, Sleep(100)) {
    mutex = OpenMutexA(SYNCHRONIZE, FALSE, "run_child lingers");
  }
  TerminateProcess(parent, 1);
  printf(WaitForSingleObject(mutex, 20000) == WAIT_ABANDONED ? "gone" : "left");
}

static void PrintOwnLine(void) { printf("%ls", wcsstr(GetCommandLineW(), L" line")); }

// The C runtime's way of starting a program hands it the open descriptors.
static void GiveThirdDescriptor(wchar_t** command) {
  _dup2(1, 3);
  _wspawnv(_P_WAIT, command[0], (const wchar_t* const*)command);
}

int wmain(int count, wchar_t** words) {
  if (wcscmp(words[1], L"words") == 0) AppendWords(count - 2, words + 2);
  if (wcscmp(words[1], L"line") == 0) PrintOwnLine();
  if (wcscmp(words[1], L"give") == 0) GiveThirdDescriptor(words + 2);
  if (wcscmp(words[1], L"third") == 0) _write(3, "third", 5);
  if (wcscmp(words[1], L"shell") == 0) _wsystem(_wgetenv(L"TYPED"));
  if (wcscmp(words[1], L"input") == 0) AppendInput();
  if (wcscmp(words[1], L"interrupt") == 0) PressCtrlC();
  if (wcscmp(words[1], L"linger") == 0) Linger();
  if (wcscmp(words[1], L"kill") == 0) KillOnceItLingers(words[2]);
  if (wcscmp(words[1], L"watch") == 0) PrintStatusOf(words[2]);
  return wcscmp(words[1], L"exit") == 0 ? (int)wcstoul(words[2], NULL, 0) : 0;
}
