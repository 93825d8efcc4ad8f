#include "notice.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <string_view>

namespace innertile::ggml {
namespace {

// Names from model files and values of variables must not break the line or steer a terminal.
void Print(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == '\x7f'; }, '?');
  std::fprintf(stderr, "innertile: %s\n", text.c_str());
}

}  // namespace

bool IsTurnedOff(const char* variable) {
  const char* value = std::getenv(variable);
  constexpr std::array<std::string_view, 4> kOff = {"0", "false", "no", "off"};
  return value != nullptr && std::ranges::count(kOff, value) > 0;
}

void Notice(const std::string& text) {
  if (!IsTurnedOff("INNERTILE_VERBOSE")) Print(text);
}

void NoticeOnce(const std::string& text) {
  static std::mutex mutex;
  static auto* given = new std::set<std::string>;  // graphs may run during exit
  const std::scoped_lock lock(mutex);
  if (given->insert(text).second) Notice(text);
}

void Abort(const std::string& text) {
  Print(text);
  std::abort();
}

}  // namespace innertile::ggml
