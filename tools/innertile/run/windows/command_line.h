// A Windows program gets one line of text, and splits it itself. These are the lines that give it
// back the same words.
#ifndef INNERTILE_TOOLS_INNERTILE_RUN_WINDOWS_COMMAND_LINE_H_
#define INNERTILE_TOOLS_INNERTILE_RUN_WINDOWS_COMMAND_LINE_H_

#include <string>
#include <vector>

namespace innertile::tools {

struct CommandLine {
  std::string program;
  std::string text;
};

// `path` is the file that the first word names. A batch file goes to cmd.exe, and then a word that
// cmd.exe would not keep as text throws std::runtime_error.
CommandLine CommandLineOf(const std::string& path, const std::vector<std::string>& words);

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_INNERTILE_RUN_WINDOWS_COMMAND_LINE_H_
