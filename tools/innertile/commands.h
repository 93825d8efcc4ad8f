// The subcommands of `innertile`. Each adds its options and a callback that does the work. A
// callback reports failure by throwing a std::exception, whose text Main() prints as one line.
#ifndef INNERTILE_TOOLS_INNERTILE_COMMANDS_H_
#define INNERTILE_TOOLS_INNERTILE_COMMANDS_H_

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

namespace innertile::tools {

// The words are UTF-8, and follow the program's name. The result is the exit status.
int Main(const std::vector<std::string>& words);

void AddMatmulCommand(CLI::App& app);
void AddBenchCommand(CLI::App& app);
void AddExplainCommand(CLI::App& app);
void AddTraceCommand(CLI::App& app);
void AddInfoCommand(CLI::App& app);

// Takes the command that `run` or `compare` is given off the end of the arguments. CLI11 would
// alter words such as "[a,b]".
std::vector<std::string> CutOffCommand(std::vector<std::string>& words);
void AddRunCommand(CLI::App& app, const std::vector<std::string>& words);
void AddCompareCommand(CLI::App& app, const std::vector<std::string>& words);

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_INNERTILE_COMMANDS_H_
