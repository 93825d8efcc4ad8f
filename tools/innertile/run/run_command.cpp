#include <algorithm>
#include <stdexcept>

#include "innertile/commands.h"
#include "innertile/run/preload.h"
#include "innertile/run/profile_table.h"
#include "innertile/run/summary.h"

namespace innertile::tools {
namespace {

[[noreturn]] void Run(const std::vector<std::string>& command, bool profiles) {
  if (command.empty()) throw std::runtime_error("give the command to run");
  const PreloadedRun run({command}, profiles);
  const bool has_table = profiles && run.tally() != nullptr;
  EndLike(run.ending(), SummaryOf(run) + (has_table ? TableOf(run.tally()->profile) : ""));
}

}  // namespace

std::vector<std::string> CutOffCommand(std::vector<std::string>& words) {
  if (words.empty() || (words[0] != "run" && words[0] != "compare")) return {};
  auto first = words.begin() + 1;
  while (first != words.end() && first->starts_with('-') && *first != "--") {
    const bool has_value = *first == "--rounds" && first + 1 != words.end();
    first += has_value ? 2 : 1;
  }
  std::vector<std::string> command(first + (first != words.end() && *first == "--" ? 1 : 0),
                                   words.end());
  words.erase(first, words.end());
  return command;
}

void AddRunCommand(CLI::App& app, const std::vector<std::string>& words) {
  CLI::App& command =
      *app.add_subcommand("run", "Run " + std::string(kWhatRunServes) + " with Innertile");
  command.footer("Give the program last: innertile run [--profile] [--] COMMAND...");
  const CLI::Option* profile =
      command.add_flag("--profile")
          ->description("End with a table of where the time of llama.cpp's graphs went");
  command.callback([words, profile] { Run(words, profile->count() > 0); });
}

}  // namespace innertile::tools
