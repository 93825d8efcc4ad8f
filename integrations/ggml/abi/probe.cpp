#include "ggml/abi/probe.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace innertile::ggml {
namespace {

struct Recording {
  uintptr_t result;
  std::vector<RecordedCall> calls;
};

thread_local Recording* recording = nullptr;

// A caller may pass fewer arguments: they are registers, or on Windows the fifth is a word of the
// caller's stack.
template <size_t kSlot>
uintptr_t Recorder(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e) {
  if (recording == nullptr) return 0;
  recording->calls.push_back({kSlot, {a, b, c, d, e}});
  return recording->result;
}

uintptr_t Zero() { return 0; }

}  // namespace

Table TableOfZeros() {
  Table table;
  table.fill(Slot(Zero));
  return table;
}

Table TableOfRecorders() {
  return []<size_t... kSlot>(std::index_sequence<kSlot...>) {
    return Table{Slot(Recorder<kSlot>)...};
  }(std::make_index_sequence<kSlots>());
}

std::vector<RecordedCall> Record(const std::function<void()>& action, uintptr_t result) {
  struct Scope {
    explicit Scope(Recording& begun) { recording = &begun; }
    ~Scope() { recording = nullptr; }
  };
  Recording made = {.result = result};
  const Scope scope(made);
  action();
  return made.calls;
}

size_t SlotOf(const std::string& what, const std::vector<RecordedCall>& calls,
              Arguments arguments) {
  const auto matches = [](std::optional<uintptr_t> wanted, uintptr_t given) {
    return wanted.value_or(given) == given;
  };
  for (const RecordedCall& call : calls) {
    if (std::equal(arguments.begin(), arguments.end(), call.arguments.begin(), matches)) {
      return call.slot;
    }
  }
  ThrowNotFound(what);
}

void ThrowNotFound(const std::string& what) {
  throw std::runtime_error("the plug-in cannot find " + what + " in this ggml");
}

}  // namespace innertile::ggml
