#include "platform/settings.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "platform/os.h"

namespace innertile {

std::string WordIn(const char* variable) {
  constexpr std::string_view kSpace = " \t\r\n";
  std::string word(os::Environment(variable));
  word.erase(word.find_last_not_of(kSpace) + 1);
  word.erase(0, word.find_first_not_of(kSpace));
  // std::tolower would follow the host's locale.
  for (char& letter : word) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return word;
}

std::optional<bool> SwitchIn(const char* variable) {
  const std::string word = WordIn(variable);
  if (word.empty()) return std::nullopt;
  constexpr std::array<std::string_view, 4> kOff = {"0", "false", "no", "off"};
  return std::ranges::count(kOff, word) == 0;
}

}  // namespace innertile
