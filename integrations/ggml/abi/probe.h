// Learns which slot of a table of functions serves which purpose. ggml is given a table in which
// every slot is a different recorder, and then one of its public functions is called on it.
#ifndef INNERTILE_INTEGRATIONS_GGML_ABI_PROBE_H_
#define INNERTILE_INTEGRATIONS_GGML_ABI_PROBE_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

namespace innertile::ggml {

// Longer than any of ggml's tables.
inline constexpr size_t kSlots = 48;
using Table = std::array<void*, kSlots>;

template <typename Function>
void* Slot(Function* function) {
  return reinterpret_cast<void*>(function);
}

// One of ggml's structs as words.
inline void** WordsOf(void* object) { return static_cast<void**>(object); }

template <typename Pointee>
uintptr_t Word(Pointee* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

// The result is kSlots if no slot holds the value.
inline size_t SlotHolding(const Table& table, const void* value) {
  return std::ranges::find(table, value) - table.begin();
}

// Every function in it takes any arguments and returns zero.
Table TableOfZeros();
Table TableOfRecorders();

struct RecordedCall {
  size_t slot;
  std::array<uintptr_t, 5> arguments;
};

// The calls that recorders get on this thread during `action`. Each returns `result`.
std::vector<RecordedCall> Record(const std::function<void()>& action, uintptr_t result = 0);

// An empty argument matches anything.
using Arguments = std::initializer_list<std::optional<uintptr_t>>;

// The slot of the first call that begins with these arguments. Throws if there is none.
size_t SlotOf(const std::string& what, const std::vector<RecordedCall>& calls, Arguments arguments);

// Throws that this ggml has put `what` where the plug-in cannot find it.
[[noreturn]] void ThrowNotFound(const std::string& what);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_ABI_PROBE_H_
