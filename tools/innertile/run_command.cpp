#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>

#include "innertile/commands.h"
#include "innertile/run_child.h"

namespace innertile::tools {
namespace {

std::string Summary(const SharedTally& tally, double seconds) {
  const ggml::Tally& counts = tally.counts();
  std::vector<std::string> served;
  const auto add = [&](const ggml::Tally::Calls& calls, std::string_view what) {
    if (calls.count == 0) return;
    served.push_back(fmt::format("{} {} call{} in {:.3f} s", calls.count.load(), what,
                                 calls.count == 1 ? "" : "s",
                                 static_cast<double>(calls.nanoseconds) * 1e-9));
  };
  add(counts.products, "ggml product");
  add(counts.attention, "ggml attention");
  add(counts.matmuls, "BLAS or library");
  if (served.empty()) return "served no calls: " + tally.WhyNoneWereServed();
  std::string text = fmt::format("served {}, of {:.3f} s", fmt::join(served, ", "), seconds);
  if (counts.nodes_left > 0) text += fmt::format("; left {} to ggml", counts.nodes_left.load());
  return text;
}

[[noreturn]] void Run(const std::vector<std::string>& command) {
  const SharedTally tally;
  const auto start = std::chrono::steady_clock::now();
  const int status = RunChild(command, tally.Preloading({kCounterFile, kPluginFile, kBlasFile}));
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  // A closed stderr must not cost the command its status.
  std::signal(SIGPIPE, SIG_IGN);
  std::fputs(fmt::format("innertile: {}\n", Summary(tally, time.count())).c_str(), stderr);
  EndLike(status);
}

}  // namespace

std::vector<std::string> CutOffCommand(int& argc, char** argv) {
  const std::vector<std::string> words(argv, argv + argc);
  if (argc < 2 || (words[1] != "run" && words[1] != "compare")) return {};
  const auto dashes = std::ranges::find(words, "--");
  if (dashes == words.end()) return {};
  argc = static_cast<int>(dashes - words.begin());
  return {dashes + 1, words.end()};
}

void AddRunCommand(CLI::App& app, const std::vector<std::string>& words) {
  CLI::App& command = *app.add_subcommand(
      "run", "Run a program with the llama.cpp plug-in and the BLAS drop-in loaded");
  command.footer("Give the program after two dashes: innertile run -- COMMAND...");
  command.callback([words] { Run(words); });
}

}  // namespace innertile::tools
