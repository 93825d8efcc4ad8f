// The `innertile` that a wheel puts on the path. It stands in for the real one, which lies in the
// package.
#include <cstdio>
#include <exception>
#include <span>
#include <string>
#include <vector>

#include "common/windows/stand_in.h"

namespace innertile {
namespace {

constexpr int kNotFound = 127;
constexpr DWORD kMostPathBytes = 3 * UNICODE_STRING_MAX_CHARS;

// Python's installer writes a script beside this program, which prints the real program's path.
std::string AskForPath() {
  std::wstring script(UNICODE_STRING_MAX_CHARS, L'\0');
  script.resize(GetModuleFileNameW(nullptr, script.data(), UNICODE_STRING_MAX_CHARS));
  script.replace(script.rfind(L'\\') + 1, std::wstring::npos, L"innertile-path.exe");

  // The pipe has room for the whole path, so the script can end before anything is read.
  HANDLE reader = nullptr;
  HANDLE writer = nullptr;
  if (CreatePipe(&reader, &writer, nullptr, kMostPathBytes) == 0) os::ThrowLastError();
  StandInFor(os::ToUtf8(script), {}, {.output = writer});
  CloseHandle(writer);
  std::string path(kMostPathBytes, '\0');
  DWORD bytes = 0;
  ReadFile(reader, path.data(), kMostPathBytes, &bytes, nullptr);
  CloseHandle(reader);
  return path.substr(0, bytes) + ".exe";
}

}  // namespace
}  // namespace innertile

// NOLINTNEXTLINE(readability-identifier-naming): Windows fixes the name.
int wmain(int argc, wchar_t** argv) try {
  std::vector<std::string> arguments;
  for (const wchar_t* word : std::span(argv + 1, argv + argc)) {
    arguments.push_back(innertile::os::ToUtf8(word));
  }
  return static_cast<int>(innertile::StandInFor(innertile::AskForPath(), arguments));
} catch (const std::exception&) {
  std::fputs("innertile: cannot find the package through innertile-path.exe; install it again\n",
             stderr);
  return innertile::kNotFound;
}
