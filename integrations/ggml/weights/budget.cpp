#include "ggml/weights/budget.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string_view>

#include "ggml/notice.h"
#include "platform/settings.h"

namespace innertile::ggml {
namespace {

// The text is in lower case, and every unit is a power of 1024.
std::optional<int64_t> ParseBytes(std::string_view text) {
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || !std::isfinite(number) || number < 0) return std::nullopt;
  std::string unit(rest, text.end());
  std::erase(unit, ' ');
  for (const std::string prefix : {"", "k", "m", "g", "t"}) {
    if (unit == prefix || unit == prefix + "b" || (!prefix.empty() && unit == prefix + "ib")) {
      return static_cast<int64_t>(std::min(number, 0x1p62));
    }
    number *= 1024;
  }
  return std::nullopt;
}

}  // namespace

std::optional<int64_t> Budget() {
  const std::string text = WordIn("INNERTILE_GGML_BUDGET");
  const std::optional<int64_t> bytes = ParseBytes(text);
  if (!bytes && !text.empty()) {
    NoticeOnce("ignoring INNERTILE_GGML_BUDGET=" + text + ", which is no size such as 512M or 8G");
  }
  return bytes;
}

std::string MiB(int64_t bytes) {
  const int64_t tenths = std::llround(10 * static_cast<double>(bytes) / (1 << 20));
  return std::to_string(tenths / 10) + "." + std::to_string(tenths % 10) + " MiB";
}

}  // namespace innertile::ggml
