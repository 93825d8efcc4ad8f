#include "measure/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <nlohmann/json.hpp>
#include <utility>

namespace innertile::measure {
namespace {

using Json = nlohmann::ordered_json;

// Counts characters: UTF-8's continuation bytes take no room.
size_t Width(const std::string& text) {
  return std::ranges::count_if(text, [](unsigned char c) { return (c & 0xc0U) != 0x80U; });
}

Json CellToJson(const Cell& cell) {
  if (!cell.figure) return cell.text;
  return {{"text", cell.text},
          {"median", cell.figure->median},
          {"low", cell.figure->low},
          {"high", cell.figure->high}};
}

Cell CellFromJson(const Json& json) {
  if (json.is_string()) return Text(json);
  return {.text = json.at("text"),
          .figure =
              Summary{.median = json.at("median"), .low = json.at("low"), .high = json.at("high")}};
}

}  // namespace

Cell Text(std::string text) { return {.text = std::move(text)}; }

Cell Billions(const Samples& rates) {
  const Summary rate = Summarize(rates);
  const Summary scaled = {
      .median = rate.median / 1e9, .low = rate.low / 1e9, .high = rate.high / 1e9};
  return {.text = scaled.median < 1
                      ? fmt::format("{:.2g}", scaled.median)
                      : fmt::format("{:.{}f}", scaled.median, scaled.median < 100 ? 1 : 0),
          .figure = scaled};
}

Cell Times(const Summary& ratio) {
  return {.text = fmt::format("{:.2f}× ({:.2f}–{:.2f})", ratio.median, ratio.low, ratio.high),
          .figure = ratio};
}

Cell Percent(const Summary& ratio) {
  return {.text = fmt::format("{:.0f}% ({:.0f}–{:.0f})", 100 * ratio.median, 100 * ratio.low,
                              100 * ratio.high),
          .figure = ratio};
}

std::string ToMarkdown(const Table& table) {
  const size_t count = table.columns.size();
  std::vector<size_t> widths(count);
  std::vector<bool> numeric(count);
  for (size_t i = 0; i < count; ++i) {
    widths[i] = std::max<size_t>(3, Width(table.columns[i]));
    for (const Row& row : table.rows) {
      widths[i] = std::max(widths[i], Width(row.cells.at(i).text));
      if (row.cells[i].figure) numeric[i] = true;
    }
  }

  std::string out = fmt::format("### {}\n\n", table.title);
  const auto add_line = [&](const auto& text_of_column) {
    for (size_t i = 0; i < count; ++i) {
      const std::string text = text_of_column(i);
      const std::string padding(widths[i] - Width(text), ' ');
      out += fmt::format("| {}{} ", numeric[i] ? padding : text, numeric[i] ? text : padding);
    }
    out += "|\n";
  };
  add_line([&](size_t i) { return table.columns[i]; });
  add_line([&](size_t i) { return std::string(widths[i] - 1, '-') + (numeric[i] ? ':' : '-'); });
  for (const Row& row : table.rows) add_line([&](size_t i) { return row.cells[i].text; });
  for (const std::string& note : table.notes) out += fmt::format("\n{}\n", note);
  return out;
}

Json ToJson(const Table& table) {
  Json rows = Json::array();
  for (const Row& row : table.rows) {
    Json fields = Json::object();
    for (size_t i = 0; i < table.columns.size(); ++i) {
      fields[table.columns[i]] = CellToJson(row.cells.at(i));
    }
    if (!row.plan.empty()) fields["plan"] = row.plan;
    if (row.of_target) fields["of_target"] = *row.of_target;
    rows.push_back(std::move(fields));
  }
  return {
      {"title", table.title}, {"columns", table.columns}, {"rows", rows}, {"notes", table.notes}};
}

Table TableFromJson(const Json& json) {
  Table table = {.title = json.at("title"),
                 .columns = json.at("columns").get<std::vector<std::string>>(),
                 .notes = json.at("notes").get<std::vector<std::string>>()};
  for (const Json& fields : json.at("rows")) {
    Row row = {.plan = fields.value("plan", "")};
    if (fields.contains("of_target")) row.of_target = fields.at("of_target");
    for (const std::string& column : table.columns) {
      row.cells.push_back(CellFromJson(fields.at(column)));
    }
    table.rows.push_back(std::move(row));
  }
  return table;
}

}  // namespace innertile::measure
