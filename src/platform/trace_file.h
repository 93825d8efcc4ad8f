// A file that holds a JSON list of events, which any number of processes add to. It is open only
// while an event is written, since a host may close any descriptor and use its number again.
#ifndef INNERTILE_PLATFORM_TRACE_FILE_H_
#define INNERTILE_PLATFORM_TRACE_FILE_H_

#include <string>
#include <string_view>

namespace innertile::os {

class TraceFile {
 public:
  // A relative path is from the present working folder, wherever the host goes later.
  explicit TraceFile(const std::string& path);

  // Adds a JSON value, and leaves the list closed. A pipe or a terminal gets a list that is never
  // closed, which starts with the event that `is_first`. Gives the cause of a failure, or nothing.
  [[nodiscard]] std::string Add(std::string_view event, bool is_first = false) const;

 private:
  std::string path_;
};

}  // namespace innertile::os

#endif  // INNERTILE_PLATFORM_TRACE_FILE_H_
