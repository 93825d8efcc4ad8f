// A Windows program gets one line of text, and splits it itself. These are the lines that give it
// back the same words.
#ifndef INNERTILE_INTEGRATIONS_COMMON_WINDOWS_COMMAND_LINE_H_
#define INNERTILE_INTEGRATIONS_COMMON_WINDOWS_COMMAND_LINE_H_

#include <span>
#include <string>

namespace innertile {

struct CommandLine {
  std::string program;
  std::string text;
};

// A batch file goes to cmd.exe, and then a word that cmd.exe would not keep as text throws
// std::runtime_error.
CommandLine CommandLineOf(const std::string& path, std::span<const std::string> arguments);

}  // namespace innertile

#endif  // INNERTILE_INTEGRATIONS_COMMON_WINDOWS_COMMAND_LINE_H_
