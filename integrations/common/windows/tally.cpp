#include "common/tally.h"

#include "platform/os.h"
#include "platform/windows/win32.h"

namespace innertile {
namespace {

Tally* MapTally() {
  const std::string name = os::Environment(Tally::kVariable);
  if (name.find(Tally::kFileName) == std::string::npos) return nullptr;
  // The handle stays open, so that the name serves this process's children too.
  HANDLE memory = OpenFileMappingW(FILE_MAP_WRITE, FALSE, os::ToUtf16(name).c_str());
  auto* tally = static_cast<Tally*>(MapViewOfFile(memory, FILE_MAP_WRITE, 0, 0, sizeof(Tally)));
  if (tally != nullptr) ++tally->processes;
  return tally;
}

}  // namespace

Tally* TheTally() {
  static Tally* const kTally = MapTally();
  return kTally;
}

}  // namespace innertile
