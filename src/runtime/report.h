// The reporter prints the lines of INNERTILE_VERBOSE, and writes the events of INNERTILE_TRACE.
#ifndef INNERTILE_RUNTIME_REPORT_H_
#define INNERTILE_RUNTIME_REPORT_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "platform/trace_file.h"

namespace innertile {

// What the reports of one call have in common.
struct CallRecord {
  const char* name;
  int64_t serial;
  int64_t m;
  int64_t n;
  int64_t k;
  const char* kind = "matmul";  // stands in for the name in a trace
};

class Reporter {
 public:
  Reporter();  // reads the environment

  [[nodiscard]] bool IsVerbose() const { return verbose_; }
  [[nodiscard]] bool IsTracing() const { return trace_.has_value(); }
  [[nodiscard]] bool IsOn() const { return IsVerbose() || IsTracing(); }

  int64_t NextSerial() { return serial_.fetch_add(1, std::memory_order_relaxed); }

  static void PrintLine(const std::string& text);
  static void PrintCall(const CallRecord& call, std::string_view plan, int64_t nanoseconds);

  // Each event is written at once, so a trace survives a crash.
  void TraceChunk(const CallRecord& call, std::string_view stage, int chunk, int64_t start,
                  int64_t end);

 private:
  bool verbose_;
  std::optional<os::TraceFile> trace_;
  std::atomic<bool> has_lost_events_ = false;
  std::atomic<int64_t> serial_ = 0;
};

// Gives a JSON string, in quotes. It is safe on a terminal too; bytes that are not UTF-8 become
// U+FFFD.
std::string Quoted(std::string_view text);

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_REPORT_H_
