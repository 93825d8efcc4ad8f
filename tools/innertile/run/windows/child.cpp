#include "innertile/run/child.h"

#include <fmt/core.h>
#include <io.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <optional>
#include <stdexcept>

#include "common/text.h"
#include "common/windows/stand_in.h"
#include "io/windows/files.h"
#include "platform/locked_file.h"
#include "platform/os.h"
#include "platform/text.h"
#include "platform/windows/win32.h"

namespace innertile::tools {
namespace {

// A child takes its parent's variables, so this process has the child's while it runs one.
class Lending {
 public:
  explicit Lending(const Environment& settings) {
    for (const auto& [name, value] : settings) {
      before_[name] = os::Environment(name.c_str());
      Set(name, value);
    }
  }
  Lending(const Lending&) = delete;
  Lending& operator=(const Lending&) = delete;
  ~Lending() {
    for (const auto& [name, value] : before_) Set(name, value);
  }

 private:
  static void Set(const std::string& name, const std::string& value) {
    SetEnvironmentVariableW(os::ToUtf16(name).c_str(),
                            value.empty() ? nullptr : os::ToUtf16(value).c_str());
  }
  Environment before_;
};

HANDLE HandleOf(FILE* stream) {
  return stream == nullptr ? nullptr : io::HandleOf(_fileno(stream));
}

[[noreturn]] void GiveUp(const Child& spec, int status, const std::string& why) {
  EndLike({.status = status}, fmt::format("innertile: cannot run {}: {}\n",
                                          Printable(spec.command[0]), Printable(why)));
}

bool IsFile(const std::string& path) {
  const DWORD attributes = GetFileAttributesW(os::ToUtf16(path).c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) == 0;
}

// Like cmd.exe, this tries the working folder first.
std::optional<std::string> Find(const std::string& program) {
  const size_t separator = program.find_last_of("/\\:");
  const bool has_folder = separator != std::string::npos;
  const bool has_extension = program.find('.', has_folder ? separator : 0) != std::string::npos;
  std::string search_path = has_folder ? "." : ".;" + os::Environment("PATH");
  std::erase(search_path, '"');
  for (std::string_view folders = search_path; !folders.empty();) {
    const std::string_view folder = TakeUntil(folders, ';');
    if (folder.empty()) continue;
    const std::string stem = has_folder ? program : fmt::format("{}\\{}", folder, program);
    if (has_extension && IsFile(stem)) return os::AbsolutePath(stem);
    for (const char* extension : {".com", ".exe", ".bat", ".cmd"}) {
      if (IsFile(stem + extension)) return os::AbsolutePath(stem + extension);
    }
  }
  return std::nullopt;
}

}  // namespace

Ending RunChild(const Child& spec) {
  const std::optional<std::string> path = Find(spec.command[0]);
  if (!path) GiveUp(spec, kNotFound, "there is no such program");
  std::fflush(nullptr);
  const auto start = std::chrono::steady_clock::now();
  DWORD status = 0;
  try {
    const Lending lending(spec.settings);
    status = StandInFor(*path, std::span(spec.command).subspan(1),
                        {HandleOf(spec.input), HandleOf(spec.output)});
  } catch (const std::runtime_error& error) {
    GiveUp(spec, kCannotRun, error.what());
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  return {.status = static_cast<int>(status), .seconds = time.count()};
}

void EndLike(const Ending& ending, std::string_view last_words) {
  std::fflush(nullptr);
  os::WriteToStandardError(last_words);
  std::exit(ending.status);
}

std::string FoundInPath(const std::string& program) {
  std::string path = Find(program).value_or(program);
  std::ranges::replace(path, '\\', '/');
  return path;
}

FILE* OpenNothing() { return std::fopen("NUL", "r+b"); }

// tmpfile() wants the root of the drive, where users may not write.
FILE* OpenScratchFile() {
  std::wstring folder(MAX_PATH + 1, L'\0');
  std::wstring path(MAX_PATH, L'\0');
  if (GetTempPathW(MAX_PATH + 1, folder.data()) == 0 ||
      GetTempFileNameW(folder.c_str(), L"inn", 0, path.data()) == 0) {
    return nullptr;
  }
  return _wfopen(path.c_str(), L"w+bD");
}

bool RewindInput() {
  if (GetFileType(GetStdHandle(STD_INPUT_HANDLE)) != FILE_TYPE_DISK) return false;
  static const int64_t kStart = _lseeki64(0, 0, SEEK_CUR);
  return kStart >= 0 && _lseeki64(0, kStart, SEEK_SET) >= 0;
}

}  // namespace innertile::tools
