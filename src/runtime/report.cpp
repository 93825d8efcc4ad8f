#include "runtime/report.h"

#include <array>
#include <bit>

#include "platform/os.h"
#include "platform/settings.h"

namespace innertile {
namespace {

constexpr char32_t kReplacement = 0xfffd;

// Removes the first character and gives it. A stray byte counts as kReplacement.
char32_t TakeCharacter(std::string_view& text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(lead));
  const std::string_view bytes = text.substr(0, length);
  text.remove_prefix(1);
  if (length == 0) return lead;
  if (length == 1 || length > 4 || bytes.size() < length) return kReplacement;
  char32_t character = lead & (0x7fU >> length);
  for (const char byte : bytes.substr(1)) {
    if ((byte & 0xc0) != 0x80) return kReplacement;
    character = character << 6 | (byte & 0x3f);
  }
  constexpr std::array<char32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = character >= 0xd800 && character <= 0xdfff;
  if (character < kLeast[length] || character > 0x10ffff || is_surrogate) return kReplacement;
  text.remove_prefix(length - 1);
  return character;
}

// Control characters need it, and so do the marks that break lines or reorder text.
bool NeedsEscape(char32_t character) {
  return character < 0x20 || (character >= 0x7f && character < 0xa0) ||
         (character >= 0x2028 && character <= 0x202e) ||
         (character >= 0x2066 && character <= 0x2069) || character == kReplacement;
}

// This avoids the locale, which may write a comma.
std::string Microseconds(int64_t nanoseconds) {
  return std::to_string(nanoseconds / 1000) + "." +
         std::to_string(1000 + nanoseconds % 1000).substr(1);
}

}  // namespace

std::string Quoted(std::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    const std::string_view before = text;
    const char32_t character = TakeCharacter(text);
    if (NeedsEscape(character)) {
      quoted += "\\u";
      for (int shift = 12; shift >= 0; shift -= 4)
        quoted += "0123456789abcdef"[character >> shift & 15];
    } else {
      if (character == '"' || character == '\\') quoted += '\\';
      quoted += before.substr(0, before.size() - text.size());
    }
  }
  return quoted + '"';
}

Reporter::Reporter() : verbose_(SwitchIn("INNERTILE_VERBOSE").value_or(false)) {
  const std::string path = os::Environment("INNERTILE_TRACE");
  if (path.empty()) return;
  const std::string cause = trace_.emplace(path).Add(R"({"name":"process_name","ph":"M","pid":)" +
                                                         std::to_string(os::ProcessId()) +
                                                         R"(,"args":{"name":"innertile"}})",
                                                     true);
  if (cause.empty()) return;
  trace_.reset();
  PrintLine("cannot write INNERTILE_TRACE to " + Quoted(path) + ": " + cause);
}

void Reporter::PrintLine(const std::string& text) {
  os::WriteToStandardError("innertile: " + text + "\n");
}

void Reporter::PrintCall(const CallRecord& call, std::string_view plan, int64_t nanoseconds) {
  const std::string name = call.name == nullptr ? "" : "name=" + Quoted(call.name) + " ";
  PrintLine(name + std::string(plan) + " time=" + Microseconds(nanoseconds) + "us");
}

void Reporter::TraceChunk(const CallRecord& call, std::string_view stage, int chunk, int64_t start,
                          int64_t end) {
  using std::to_string;
  // Times are the system's own, so that the events of several processes line up.
  const std::string cause = trace_->Add(
      R"({"name":)" + Quoted(call.name == nullptr ? call.kind : call.name) + R"(,"cat":)" +
      Quoted(stage) + R"(,"ph":"X","ts":)" + Microseconds(start) + R"(,"dur":)" +
      Microseconds(end - start) + R"(,"pid":)" + to_string(os::ProcessId()) + R"(,"tid":)" +
      to_string(os::ThreadId()) + R"(,"args":{"call":)" + to_string(call.serial) + R"(,"chunk":)" +
      to_string(chunk) + R"(,"shape":")" + to_string(call.m) + "x" + to_string(call.n) + "x" +
      to_string(call.k) + "\"}}");
  if (!cause.empty() && !has_lost_events_.exchange(true)) {
    PrintLine("INNERTILE_TRACE lacks some events: " + cause);
  }
}

}  // namespace innertile
