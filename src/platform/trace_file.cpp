#include "platform/trace_file.h"

#include <optional>
#include <system_error>

#include "platform/locked_file.h"
#include "platform/os.h"

namespace innertile::os {
namespace {

constexpr std::string_view kOpening = "[\n";
constexpr std::string_view kSeparator = ",\n";
constexpr std::string_view kClosing = "\n]\n";

}  // namespace

TraceFile::TraceFile(const std::string& path) : path_(AbsolutePath(path)) {}

std::string TraceFile::Add(std::string_view event, bool is_first) const try {
  const CancellationBan ban;
  const LockedFile file(path_);
  std::optional<int64_t> end = file.Size();
  std::string text;
  if (!end) {
    file.WriteAt(end, text.append(is_first ? kOpening : "").append(event).append(kSeparator));
    return "";
  }
  if (*end == 0) {
    text = kOpening;
  } else if (!file.HasAt(0, kOpening)) {
    return "it holds something else than a trace";
  } else if (file.HasAt(*end - std::ssize(kClosing), kClosing)) {
    *end -= std::ssize(kClosing);
    text = kSeparator;
  }
  file.WriteAt(end, text.append(event).append(kClosing));
  return "";
} catch (const std::system_error& error) {
  return error.code().message();
}

}  // namespace innertile::os
