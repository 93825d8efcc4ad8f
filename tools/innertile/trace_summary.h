// Sums the events of an INNERTILE_TRACE file by matmul and thread.
#ifndef INNERTILE_TOOLS_INNERTILE_TRACE_SUMMARY_H_
#define INNERTILE_TOOLS_INNERTILE_TRACE_SUMMARY_H_

#include <compare>
#include <cstdint>
#include <istream>
#include <map>
#include <string>

namespace innertile::tools {

struct ThreadInCall {
  int64_t process;
  int64_t call;
  int64_t thread;

  auto operator<=>(const ThreadInCall&) const = default;
};

struct ThreadWork {
  std::string name;
  std::string shape;
  int64_t chunks = 0;
  double microseconds = 0;
};

struct TraceSummary {
  std::map<ThreadInCall, ThreadWork> work;
  bool cut_short = false;  // inside its last event, which is left out
};

// Reads one event at a time, so memory follows the calls and not the chunks, and the closing
// bracket that a killed process never wrote is not missed. Throws std::runtime_error with the
// cause.
TraceSummary SummarizeTrace(std::istream& stream);

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_INNERTILE_TRACE_SUMMARY_H_
