#include "report.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <utility>

#include "innertile/innertile.h"
#include "measure/system.h"

namespace innertile::bench {
namespace {

using Json = nlohmann::ordered_json;

Json Circumstances(const std::map<std::string, std::string>& peers) {
  return {{"date", fmt::format("{:%Y-%m-%d %H:%M} UTC", fmt::gmtime(std::time(nullptr)))},
          {"cpu", measure::CpuName()},
          {"innertile", innertile_version()},
          {"target", innertile_target()},
          {"peers", peers}};
}

void PrintCircumstances(const Json& json) {
  const auto text = [&](const char* key) { return json.at(key).get<std::string>(); };
  fmt::print("{}, {}. Innertile {} with the {} kernels", text("cpu"), text("date"),
             text("innertile"), text("target"));
  for (const auto& [name, version] : json.at("peers").items()) {
    fmt::print("; {} {}", name, version.get<std::string>());
  }
  fmt::print(".\n");
}

void PrintTable(measure::Table table, bool show_plans) {
  if (show_plans) {
    table.columns.emplace_back("plan");
    for (measure::Row& row : table.rows) row.cells.push_back(measure::Text(row.plan));
  }
  measure::ShowProgress("");
  fmt::print("{}\n", measure::ToMarkdown(table));
  std::fflush(stdout);
}

// Every judged cell. A row's first two cells name its problem, and a title is "id: subject,
// threads".
void PrintRanking(const std::vector<measure::Table>& tables, Printing printing) {
  measure::Table ranking = {.title = "Furthest from their targets",
                            .columns = {"suite", "types", "M×N×K", "of target"}};
  for (const measure::Table& table : tables) {
    const std::string& title = table.title;
    const std::string suite = title.substr(0, title.find(':')) + title.substr(title.rfind(','));
    for (const measure::Row& row : table.rows) {
      if (!row.of_target) continue;
      const measure::Cell share = {fmt::format("{:.1f}%", 100 * *row.of_target),
                                   measure::Summarize({*row.of_target})};
      ranking.rows.push_back(
          {.cells = {measure::Text(suite), row.cells.at(0), row.cells.at(1), share},
           .plan = row.plan,
           .of_target = row.of_target});
    }
  }
  std::ranges::sort(ranking.rows, {}, &measure::Row::of_target);
  const size_t count = ranking.rows.size();
  ranking.rows.resize(std::min(count, printing.worst));
  if (ranking.rows.empty()) return;
  ranking.notes = {
      fmt::format("The first {} of {} cells; --worst sets how many.", ranking.rows.size(), count)};
  PrintTable(ranking, printing.plans);
}

}  // namespace

Report::Report(std::string json_path, Printing printing)
    : json_path_(std::move(json_path)), printing_(printing) {}

void Report::Add(measure::Table table) {
  PrintTable(table, printing_.plans);
  tables_.push_back(std::move(table));
  Save();
}

void Report::Finish() const {
  PrintRanking(tables_, printing_);
  PrintCircumstances(Circumstances(peers_));
  std::fflush(stdout);
  if (!json_path_.empty()) fmt::print(stderr, "Saved in {}\n", json_path_);
}

void Report::Save() const {
  if (json_path_.empty()) return;
  Json json = Circumstances(peers_);
  for (const measure::Table& table : tables_) json["tables"].push_back(measure::ToJson(table));
  std::ofstream file(json_path_);
  if (!(file << json.dump(1) << '\n' << std::flush)) {
    throw std::runtime_error("cannot write " + json_path_);
  }
}

void PrintSavedReport(const std::string& json_path, Printing printing) {
  std::ifstream file(json_path);
  if (!file) throw std::runtime_error("cannot read " + json_path);
  try {
    const Json json = Json::parse(file);
    std::vector<measure::Table> tables;
    for (const Json& table : json.at("tables")) {
      PrintTable(tables.emplace_back(measure::TableFromJson(table)), printing.plans);
    }
    PrintRanking(tables, printing);
    PrintCircumstances(json);
  } catch (const Json::exception& error) {
    throw std::runtime_error(fmt::format("{} is not a saved run: {}", json_path, error.what()));
  }
}

}  // namespace innertile::bench
