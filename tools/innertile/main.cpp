#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <iostream>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include "common/text.h"
#include "innertile/commands.h"
#include "innertile/innertile.h"

namespace innertile::tools {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

int Report(std::string_view message, int status) {
  std::fflush(stdout);
  std::cerr << fmt::format("innertile: {}\n", Printable(message));
  return status;
}

// CLI11 reports an operand as missing before the unknown option that it took the operand for.
std::string CauseOf(const CLI::ParseError& error, const CLI::App& app) {
  if (dynamic_cast<const CLI::RequiredError*>(&error) == nullptr) return error.what();
  for (const std::string& word : app.remaining(true)) {
    if (!word.starts_with('-') || word == "--") continue;
    return fmt::format("{}, and {} is no option; write a file of that name as ./{}", error.what(),
                       word, word);
  }
  return error.what();
}

// Newer releases of CLI11 take a comma to group thousands, and so read 0,5 as 5.
void RefuseCommasInNumbers(CLI::App& app) {
  for (CLI::App* command : app.get_subcommands([](CLI::App*) { return true; })) {
    for (CLI::Option* option : command->get_options()) {
      const std::string type = option->get_type_name();
      if (!type.starts_with("INT") && !type.starts_with("FLOAT")) continue;
      option->check([](const std::string& text) -> std::string {
        if (text.find(',') == std::string::npos) return "";
        return fmt::format("'{}' has a comma; write one number, with a point if any", text);
      });
    }
  }
}

// `help` and `help COMMAND` mean what --help does.
void SpellOutHelp(std::vector<std::string>& words) {
  if (words.empty() || words[0] != "help") return;
  words.erase(words.begin());
  words.emplace_back("--help");
}

int Run(std::vector<std::string> words) {
  SpellOutHelp(words);
  CLI::App app("Makes language models, and other matrix products, faster on CPUs.", "innertile");
  app.set_version_flag("--version", fmt::format("innertile {}", innertile_version()));
  app.require_subcommand(0, 1);
  const std::vector<std::string> command_to_run = CutOffCommand(words);
  AddRunCommand(app, command_to_run);
  AddCompareCommand(app, command_to_run);
  AddMatmulCommand(app);
  AddBenchCommand(app);
  AddExplainCommand(app);
  AddTraceCommand(app);
  AddInfoCommand(app);
  // A command that is added later would inherit this.
  app.footer("To start: innertile compare -- llama-bench -m model.gguf");
  RefuseCommasInNumbers(app);
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));  // CLI11 takes them last first
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    const std::string command = chosen.empty() ? "" : chosen.front()->get_name() + " ";
    return Report(fmt::format("{}; see innertile {}--help", CauseOf(error, app), command),
                  kBadUsage);
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kBadUsage;
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    return Report("cannot write to the standard output", kFailure);
  }
  return 0;
}

}  // namespace

int Main(const std::vector<std::string>& words) {
  try {
    return Run(words);
  } catch (const std::bad_alloc&) {
    return Report("out of memory", kFailure);
  } catch (const std::exception& error) {
    return Report(error.what(), kFailure);
  }
}

}  // namespace innertile::tools
