// Public structs grow at their ends, and begin with their size. One rule serves them all: the size
// must be one that a release had, and the fields that the caller's version lacks are zero.
#ifndef INNERTILE_API_CURRENT_H_
#define INNERTILE_API_CURRENT_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>

#include "api/error.h"
#include "innertile/innertile.h"

namespace innertile {

// Before a struct grows, the offset of its first new field joins its list.
template <typename Struct>
inline constexpr std::array<size_t, 0> kEarlierSizes = {};
template <>
inline constexpr std::array kEarlierSizes<innertile_problem> = {
    offsetof(innertile_problem, alpha_imaginary), offsetof(innertile_problem, gate)};
template <>
inline constexpr std::array kEarlierSizes<innertile_routing> = {
    offsetof(innertile_routing, gate_slot_stride)};

// The caller's struct, as this version of the library has it. Only an earlier one is copied.
template <typename Struct>
class Current {
 public:
  Current(const Struct* given, const char* name) : current_(given) {
    if (given == nullptr || SizeOf(given) != sizeof(Struct)) [[unlikely]] {
      Extend(name);
    }
  }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;

  const Struct& operator*() const { return *current_; }
  const Struct* operator->() const { return current_; }

 private:
  static size_t SizeOf(const void* given) {
    size_t size = 0;
    std::memcpy(&size, given, sizeof size);
    return size;
  }

  [[gnu::noinline]] void Extend(const char* name) {
    Require(current_ != nullptr, name, " is NULL");
    const size_t size = SizeOf(current_);
    Require(std::ranges::count(kEarlierSizes<Struct>, size) > 0, name, ".size is ", size,
            ", but this version of the library takes ", sizeof(Struct));
    std::memcpy(&extended_, current_, size);
    std::memset(reinterpret_cast<std::byte*>(&extended_) + size, 0, sizeof(Struct) - size);
    extended_.size = sizeof(Struct);
    current_ = &extended_;
  }

  const Struct* current_;
  Struct extended_;
};

}  // namespace innertile

#endif  // INNERTILE_API_CURRENT_H_
