// Results as Markdown for people, and as JSON that keeps the figures and can be printed again.
#ifndef INNERTILE_TOOLS_MEASURE_TABLE_H_
#define INNERTILE_TOOLS_MEASURE_TABLE_H_

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "measure/statistics.h"

namespace innertile::measure {

struct Cell {
  std::string text;
  std::optional<Summary> figure;
};

Cell Text(std::string text);
Cell Billions(const Samples& rates);  // "182": Gop/s or GB/s
Cell Times(const Summary& ratio);     // "1.24× (1.20–1.31)"
Cell Percent(const Summary& ratio);   // "93% (91–94)"

struct Row {
  std::vector<Cell> cells;  // one for each column
  // The rest is kept in the JSON.
  std::string plan;                 // what innertile_explain() says
  std::optional<double> of_target;  // the figure that is furthest from its target, over that target
};

struct Table {
  std::string title;
  std::vector<std::string> columns;
  std::vector<Row> rows;
  std::vector<std::string> notes;  // paragraphs below the rows
};

std::string ToMarkdown(const Table& table);
nlohmann::ordered_json ToJson(const Table& table);
Table TableFromJson(const nlohmann::ordered_json& json);

}  // namespace innertile::measure

#endif  // INNERTILE_TOOLS_MEASURE_TABLE_H_
