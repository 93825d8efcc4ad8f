#include "innertile/run/profile_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "common/text.h"

namespace innertile::tools {
namespace {

std::string PartOf(const Profile& profile, bool is_prompt) {
  std::vector<const Profile::Row*> rows;
  double total = 0;
  double left = 0;
  for (const Profile::Row& row : profile.rows) {
    if (row.nanoseconds == 0 || row.is_prompt != is_prompt) continue;
    rows.push_back(&row);
    total += static_cast<double>(row.nanoseconds);
    left += row.is_served ? 0 : static_cast<double>(row.nanoseconds);
  }
  if (rows.empty()) return "";
  std::ranges::sort(rows, std::greater(),
                    [](const Profile::Row* row) { return row->nanoseconds.load(); });

  std::string text = fmt::format(
      "\n{} ({} {} tokens at once): {:.3f} s, of which ggml computed {:.1f}%\n"
      "   share  by            GB/s   Gop/s  operation\n",
      is_prompt ? "Prompts" : "Generation", is_prompt ? "over" : "up to",
      Profile::kMostGeneratedTokens, total * 1e-9, 100 * left / total);
  for (const Profile::Row* row : rows) {
    const auto nanoseconds = static_cast<double>(row->nanoseconds);
    const auto rate = [&](uint64_t amount) {
      return amount == 0 ? "" : fmt::format("{:.1f}", static_cast<double>(amount) / nanoseconds);
    };
    text +=
        fmt::format("  {:5.1f}%  {:<10} {:>7} {:>7}  {}\n", 100 * nanoseconds / total,
                    row->is_served ? "Innertile" : "ggml", rate(row->bytes), rate(row->operations),
                    Printable({row->name.data(), strnlen(row->name.data(), row->name.size())}));
  }
  return text;
}

}  // namespace

std::string TableOf(const Profile& profile) {
  const std::string text = PartOf(profile, true) + PartOf(profile, false);
  return text.empty() ? "innertile: there is no profile, since no whole graph of ggml's came\n"
                      : text;
}

}  // namespace innertile::tools
