#include "innertile/run/llama_bench.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "common/text.h"
#include "platform/text.h"

namespace innertile::tools {
namespace {

using Json = nlohmann::ordered_json;

// One line of llama-bench's output, over the rounds.
struct Test {
  Json settings;
  measure::Samples without;
  measure::Samples with;
};

void AddTurn(std::string_view output, measure::Samples Test::* side, std::vector<Test>& tests) {
  std::vector<Json> lines;
  while (!output.empty()) {
    Json line = Json::parse(TakeUntil(output, '\n'), nullptr, false);
    if (line.is_object() && line.contains("avg_ts") && line["avg_ts"].is_number()) {
      lines.push_back(std::move(line));
    }
  }
  if (lines.empty()) throw std::runtime_error("llama-bench printed no results with -o jsonl");
  if (tests.empty()) {
    for (const Json& line : lines) tests.push_back({.settings = line});
  }
  if (lines.size() != tests.size()) {
    throw std::runtime_error("llama-bench ran other tests in one turn than in another");
  }
  for (size_t i = 0; i < tests.size(); ++i) (tests[i].*side).push_back(lines[i]["avg_ts"]);
}

// The name is the one that llama-bench's own table has.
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

}  // namespace

bool RunsLlamaBench(const std::vector<std::string>& command) {
  return std::ranges::any_of(command, [](const std::string& word) {
    const std::string file = word.substr(word.find_last_of("/\\") + 1);
    return file == "llama-bench" || file == "llama-bench.exe";
  });
}

measure::Table TableOfLlamaBench(const std::vector<std::string>& without,
                                 const std::vector<std::string>& with) {
  std::vector<Test> tests;
  for (const std::string& output : without) AddTurn(output, &Test::without, tests);
  for (const std::string& output : with) AddTurn(output, &Test::with, tests);
  const std::vector<std::string> keys = VaryingSettings(tests);
  measure::Table table = {.title = "Tokens a second"};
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
  return table;
}

}  // namespace innertile::tools
