#include <fmt/format.h>
#include <fmt/ranges.h>

#include <memory>
#include <stdexcept>

#include "common/text.h"
#include "innertile/commands.h"
#include "innertile/run/llama_bench.h"
#include "innertile/run/preload.h"
#include "innertile/run/summary.h"
#include "measure/table.h"
#include "platform/os.h"

namespace innertile::tools {
namespace {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

File Opened(FILE* file) {
  if (file == nullptr) throw std::runtime_error("cannot open a file for the command's output");
  return {file, std::fclose};
}

std::string ContentsOf(FILE* file) {
  std::string text;
  if (std::fseek(file, 0, SEEK_SET) != 0) return text;
  for (int c = std::fgetc(file); c != EOF; c = std::fgetc(file)) text += static_cast<char>(c);
  return text;
}

// The turns of one side.
struct Side {
  measure::Samples seconds;
  std::vector<std::string> outputs;
};

class Comparison {
 public:
  explicit Comparison(const std::vector<std::string>& command)
      : command_(command), is_llama_bench_(RunsLlamaBench(command)) {}

  void TakeTurn(bool with_innertile) {
    const File nothing = Opened(OpenNothing());
    const File output = Opened(is_llama_bench_ ? OpenScratchFile() : OpenNothing());
    // Every turn reads the same input: a file from where it stood, or else nothing.
    Child child = {.command = command_,
                   .input = RewindInput() ? nullptr : nothing.get(),
                   .output = output.get()};
    if (is_llama_bench_) child.command.insert(child.command.end(), {"-o", "jsonl"});
    const Ending ending = with_innertile ? RunWith(child) : RunWithout(child);
    if (ending.HasFailed()) {
      // The first turn is without Innertile, so a command that always fails is not blamed on it.
      EndLike(ending, fmt::format("innertile: `{}` failed {} Innertile\n",
                                  Printable(fmt::format("{}", fmt::join(command_, " "))),
                                  with_innertile ? "with" : "without"));
    }
    Side& side = with_innertile ? with_ : without_;
    side.seconds.push_back(ending.seconds);
    side.outputs.push_back(ContentsOf(output.get()));
  }

  [[nodiscard]] measure::Table Table() const {
    measure::Table table =
        is_llama_bench_ ? TableOfLlamaBench(without_.outputs, with_.outputs) : TableOfTimes();
    const size_t rounds = with_.seconds.size();
    table.title += fmt::format(": medians of {} round{}", rounds, rounds == 1 ? "" : "s");
    return table;
  }

 private:
  Ending RunWith(Child child) const {
    // What Innertile says would be the same in each round.
    const bool is_first = with_.seconds.empty();
    if (!is_first) child.settings["INNERTILE_VERBOSE"] = "0";
    const PreloadedRun run(child);
    if (!is_first || run.ending().HasFailed()) return run.ending();
    const Tally* tally = run.tally();
    const bool lacks_ggml = tally != nullptr && tally->products.count + tally->attention.count == 0;
    if (!is_llama_bench_ || lacks_ggml) os::WriteToStandardError(SummaryOf(run));
    if (is_llama_bench_ && lacks_ggml) throw std::runtime_error("there is nothing to compare");
    return run.ending();
  }

  static Ending RunWithout(Child child) {
    // The user's own variables may load the plug-in.
    child.settings["INNERTILE_GGML"] = "0";
    return RunChild(child);
  }

  [[nodiscard]] measure::Table TableOfTimes() const {
    const auto median = [](const Side& side) {
      return measure::Text(fmt::format("{:.3f}", measure::Summarize(side.seconds).median));
    };
    return {.title = "Seconds",
            .columns = {"without", "with Innertile", "speed-up"},
            .rows = {{.cells = {median(without_), median(with_),
                                measure::Times(measure::Ratio(without_.seconds, with_.seconds))}}}};
  }

  std::vector<std::string> command_;
  bool is_llama_bench_;
  Side without_;
  Side with_;
};

void Compare(const std::vector<std::string>& command, int rounds) {
  if (command.empty()) throw std::runtime_error("give the command to compare");
  Comparison comparison(command);
  for (int round = 0; round < rounds; ++round) {
    comparison.TakeTurn(round % 2 != 0);
    comparison.TakeTurn(round % 2 == 0);
  }
  fmt::print("{}", measure::ToMarkdown(comparison.Table()));
}

}  // namespace

void AddCompareCommand(CLI::App& app, const std::vector<std::string>& words) {
  const auto rounds = std::make_shared<int>(3);
  CLI::App& command = *app.add_subcommand(
      "compare", "Run a program with and without Innertile, in turns, and print the speed-up");
  command.footer("Give the program last: innertile compare [--rounds N] [--] COMMAND...");
  command.add_option("--rounds", *rounds, "How many turns each side gets")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  command.callback([rounds, words] { Compare(words, *rounds); });
}

}  // namespace innertile::tools
