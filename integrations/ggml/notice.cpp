#include "ggml/notice.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <set>

#include "platform/os.h"
#include "platform/settings.h"

namespace innertile::ggml {
namespace {

// Names from model files and values of variables must not break the line or steer a terminal.
void Print(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == '\x7f'; }, '?');
  os::WriteToStandardError("innertile: " + text + "\n");
}

}  // namespace

void Notice(const std::string& text) {
  if (SwitchIn("INNERTILE_VERBOSE").value_or(true)) Print(text);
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
