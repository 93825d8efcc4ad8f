#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "common/text.h"
#include "innertile/commands.h"
#include "innertile/run_child.h"
#include "measure/table.h"

namespace innertile::tools {
namespace {

using Json = nlohmann::ordered_json;

// One line of llama-bench's output, over the rounds.
struct Test {
  Json settings;
  measure::Samples without;
  measure::Samples with;
};

std::vector<Json> RunTurn(std::vector<std::string> command, bool with_plugin, bool is_first) {
  command.insert(command.end(), {"-o", "jsonl"});
  const SharedTally tally;
  Environment settings = with_plugin ? tally.Preloading({kCounterFile, kPluginFile})
                                     : Environment{{"INNERTILE_GGML", "0"}};
  // The plug-in's line at load would be the same in each round.
  if (!is_first) settings["INNERTILE_VERBOSE"] = "0";
  const std::unique_ptr<FILE, int (*)(FILE*)> output(std::tmpfile(), std::fclose);
  if (output == nullptr) throw std::runtime_error("cannot make a temporary file");
  const int status = RunChild(command, settings, fileno(output.get()));
  if (status != 0) {
    fmt::print(stderr, "innertile: {} failed {} the plug-in\n", Printable(command[0]),
               with_plugin ? "with" : "without");
    EndLike(status);
  }

  std::vector<Json> lines;
  std::ifstream printed(fmt::format("/proc/self/fd/{}", fileno(output.get())));
  for (std::string text; std::getline(printed, text);) {
    Json line = Json::parse(text, nullptr, false);
    if (line.is_object() && line.contains("avg_ts") && line["avg_ts"].is_number()) {
      lines.push_back(std::move(line));
    }
  }
  if (lines.empty()) {
    throw std::runtime_error(command[0] + " printed no results as llama-bench does with -o jsonl");
  }
  if (with_plugin && tally.counts().products.count + tally.counts().attention.count == 0) {
    throw std::runtime_error("there is nothing to compare: " + tally.WhyNoneWereServed());
  }
  return lines;
}

std::vector<Test> Measure(const std::vector<std::string>& command, int rounds) {
  std::vector<Test> tests;
  for (int round = 0; round < rounds; ++round) {
    // The plug-in goes first, so that a program which it cannot serve is known early.
    for (const bool with_plugin : {round % 2 == 0, round % 2 != 0}) {
      const std::vector<Json> lines = RunTurn(command, with_plugin, round == 0);
      if (tests.empty()) {
        for (const Json& line : lines) tests.push_back({.settings = line});
      }
      if (lines.size() != tests.size()) {
        throw std::runtime_error(command[0] + " ran other tests in one turn than in another");
      }
      for (size_t i = 0; i < tests.size(); ++i) {
        (with_plugin ? tests[i].with : tests[i].without).push_back(lines[i]["avg_ts"]);
      }
    }
  }
  return tests;
}

// As llama-bench names it.
std::string NameOf(const Test& test) {
  std::vector<std::string> parts;
  for (const auto& [key, prefix] : {std::pair("n_prompt", "pp"), std::pair("n_gen", "tg")}) {
    if (const int tokens = test.settings.value(key, 0))
      parts.push_back(prefix + std::to_string(tokens));
  }
  const int depth = test.settings.value("n_depth", 0);
  return fmt::format("{}{}", fmt::join(parts, "+"), depth == 0 ? "" : fmt::format(" @ d{}", depth));
}

// The settings that tell the tests apart, beyond their names.
std::vector<std::string> VaryingSettings(const std::vector<Test>& tests) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : tests[0].settings.items()) {
    const bool is_result = key.ends_with("_ns") || key.ends_with("_ts") || key == "test_time";
    const bool is_in_name = key == "n_prompt" || key == "n_gen" || key == "n_depth";
    const bool follows_file = key.starts_with("model_") && key != "model_filename";
    const auto differs = [&](const Test& test) {
      return test.settings.value(key, Json()) != value;
    };
    if (!is_result && !is_in_name && !follows_file && std::ranges::any_of(tests, differs)) {
      keys.push_back(key);
    }
  }
  return keys;
}

measure::Cell Rate(const measure::Samples& samples) {
  return measure::Text(fmt::format("{:.2f}", measure::Summarize(samples).median));
}

void Compare(const std::vector<std::string>& command, int rounds) {
  if (command.empty()) throw std::runtime_error("give the llama-bench command after --");
  const std::vector<Test> tests = Measure(command, rounds);
  const std::vector<std::string> keys = VaryingSettings(tests);
  measure::Table table = {.title = fmt::format("Tokens a second: medians of {} round{}", rounds,
                                               rounds == 1 ? "" : "s")};
  for (const std::string& key : keys) table.columns.push_back(Printable(key));
  table.columns.insert(table.columns.end(), {"test", "without", "with Innertile", "ratio"});
  for (const Test& test : tests) {
    std::vector<measure::Cell>& cells = table.rows.emplace_back().cells;
    for (const std::string& key : keys) {
      const Json value = test.settings.value(key, Json());
      cells.push_back(
          measure::Text(Printable(value.is_string() ? value.get<std::string>() : value.dump())));
    }
    cells.insert(cells.end(), {measure::Text(NameOf(test)), Rate(test.without), Rate(test.with),
                               measure::Times(measure::Ratio(test.with, test.without))});
  }
  fmt::print("{}", measure::ToMarkdown(table));
}

}  // namespace

void AddCompareCommand(CLI::App& app, const std::vector<std::string>& words) {
  const auto rounds = std::make_shared<int>(3);
  CLI::App& command = *app.add_subcommand(
      "compare", "Run llama-bench with and without the plug-in, in turns, and print the ratios");
  command.footer("Give the benchmark after two dashes: innertile compare -- llama-bench -m FILE");
  command.add_option("--rounds", *rounds, "How many turns each side gets")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  command.callback([rounds, words] { Compare(words, *rounds); });
}

}  // namespace innertile::tools
