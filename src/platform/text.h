// Reading the numbers and lists that the system and the environment give as text.
#ifndef INNERTILE_PLATFORM_TEXT_H_
#define INNERTILE_PLATFORM_TEXT_H_

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace innertile {

// Removes the text up to and including the separator, and gives it without the separator.
inline std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

// The number after `label`, on the first line that starts with it. Empty for a word such as "max".
inline std::optional<int64_t> NumberAfter(std::string_view label, std::string_view text) {
  while (!text.empty()) {
    std::string_view line = TakeUntil(text, '\n');
    if (!line.starts_with(label)) continue;
    line.remove_prefix(std::min(line.find_first_not_of(" \t+", label.size()), line.size()));
    int64_t number = 0;
    const bool is_number = std::from_chars(line.begin(), line.end(), number).ec == std::errc();
    return is_number ? std::optional(number) : std::nullopt;
  }
  return std::nullopt;
}

// The result is 0 unless the text begins with a positive number.
inline int64_t LeadingNumber(std::string_view text) {
  return std::max<int64_t>(NumberAfter("", text).value_or(0), 0);
}

}  // namespace innertile

#endif  // INNERTILE_PLATFORM_TEXT_H_
