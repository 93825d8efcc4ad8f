#include "common/windows/command_line.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "platform/windows/win32.h"

namespace innertile {
namespace {

// The C runtime halves the backslashes that come before a quote, and takes the others as they are.
std::string Quoted(const std::string& word) {
  std::string text = "\"";
  size_t backslashes = 0;
  for (const char c : word) {
    if (c == '"') text.append(backslashes + 1, '\\');
    backslashes = c == '\\' ? backslashes + 1 : 0;
    text += c;
  }
  return text.append(backslashes, '\\') + '"';
}

// Quotes do more than join words: cmd.exe takes them to guard an &, and MinGW's programs a
// wildcard. So a word goes without them only if this process got it that way.
std::string ForProgram(const std::string& word) {
  static const std::string kOwnLine = os::ToUtf8(GetCommandLineW()) + ' ';
  const bool was_bare = !word.empty() && word.find_first_of(" \t\n\v\"") == std::string::npos &&
                        kOwnLine.find(' ' + word + ' ') != std::string::npos &&
                        kOwnLine.find(Quoted(word)) == std::string::npos;
  return was_bare ? word : Quoted(word);
}

std::string ForBatchFile(const std::string& word) {
  if (word.find_first_of("\"%\r\n") != std::string::npos) {
    throw std::runtime_error("a batch file cannot be given a quote, a % or a line break, as in " +
                             word);
  }
  return word.find_first_of("&|<>^()!") != std::string::npos ? Quoted(word) : ForProgram(word);
}

bool IsBatchFile(const std::string& path) {
  const char* extension = path.c_str() + std::min(path.rfind('.'), path.size());
  return _stricmp(extension, ".bat") == 0 || _stricmp(extension, ".cmd") == 0;
}

std::string Interpreter() {
  std::wstring folder(MAX_PATH, L'\0');
  folder.resize(GetSystemDirectoryW(folder.data(), MAX_PATH));
  return os::ToUtf8(folder) + "\\cmd.exe";
}

}  // namespace

CommandLine CommandLineOf(const std::string& path, std::span<const std::string> arguments) {
  const bool is_batch = IsBatchFile(path);
  auto* const spelt = is_batch ? ForBatchFile : ForProgram;
  std::string text = spelt(path);
  for (const std::string& word : arguments) text += ' ' + spelt(word);
  if (!is_batch) return {path, text};
  return {Interpreter(), "cmd.exe /d /v:off /s /c \"" + text + '"'};
}

}  // namespace innertile
