#include "innertile/trace_summary.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string_view>

namespace innertile::tools {
namespace {

using nlohmann::json;

constexpr std::string_view kSpace = " \t\r\n\xef\xbb\xbf";  // with a byte-order mark's bytes
constexpr std::string_view kBetweenEvents = " \t\r\n[,]";
constexpr auto kEnd = std::istream::traits_type::eof();

[[noreturn]] void FailForeign() {
  throw std::runtime_error("not a trace of Innertile; write one with INNERTILE_TRACE=FILE");
}

// Returns the first character that is none of these, and leaves it unread.
int Skip(std::istream& stream, std::string_view characters) {
  while (stream.peek() != kEnd &&
         characters.find(static_cast<char>(stream.peek())) != std::string_view::npos) {
    stream.get();
  }
  return stream.peek();
}

// False for an event that is no chunk, such as one that a viewer or another tracer added.
bool AddChunk(const json& event, TraceSummary& summary) {
  const auto args = event.find("args");
  if (event.value("ph", "") != "X" || args == event.end() || !args->contains("call")) return false;
  ThreadWork& work = summary.work[{.process = event.at("pid").get<int64_t>(),
                                   .call = args->at("call").get<int64_t>(),
                                   .thread = event.at("tid").get<int64_t>()}];
  if (work.chunks++ == 0) {
    work.name = event.at("name").get<std::string>();
    work.shape = args->at("shape").get<std::string>();
  }
  work.microseconds += event.at("dur").get<double>();
  return true;
}

}  // namespace

TraceSummary SummarizeTrace(std::istream& stream) {
  const int first = Skip(stream, kSpace);
  if (first == kEnd) throw std::runtime_error("it is empty");
  if (first != '[') FailForeign();

  TraceSummary summary;
  bool foreign_events = false;
  for (int64_t number = 1; Skip(stream, kBetweenEvents) != kEnd; ++number) {
    try {
      json event;
      stream >> event;
      if (!event.is_object()) FailForeign();
      if (!AddChunk(event, summary) && event.value("ph", "") != "M") foreign_events = true;
    } catch (const json::parse_error&) {
      if (Skip(stream, kSpace) != kEnd) {
        throw std::runtime_error(fmt::format("event {} is not valid JSON", number));
      }
      summary.cut_short = true;
    } catch (const json::exception&) {
      throw std::runtime_error(fmt::format(
          "event {} needs numbers as pid, tid, dur and call, and text as name and shape", number));
    }
  }
  if (summary.work.empty() && foreign_events) FailForeign();
  return summary;
}

}  // namespace innertile::tools
