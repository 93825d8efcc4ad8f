// The library owns two kinds of memory: pages for weights, and each thread's scratch.
#ifndef INNERTILE_RUNTIME_MEMORY_H_
#define INNERTILE_RUNTIME_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

#include "model/arithmetic.h"
#include "platform/os.h"

namespace innertile {

inline std::byte* AlignToCacheLine(void* memory) {
  return static_cast<std::byte*>(memory) + -reinterpret_cast<uintptr_t>(memory) % kCacheLine;
}

class Pages {
 public:
  Pages() = default;
  explicit Pages(int64_t bytes) : data_(os::Allocate(bytes)), bytes_(bytes) {
    if (data_ == nullptr) throw std::bad_alloc();
  }
  Pages(Pages&& other) noexcept { *this = std::move(other); }
  Pages& operator=(Pages&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Pages() { os::Free(data_, bytes_); }

  [[nodiscard]] std::byte* Data() const { return data_; }
  [[nodiscard]] int64_t Size() const { return bytes_; }

 private:
  std::byte* data_ = nullptr;
  int64_t bytes_ = 0;
};

// Borrows the calling thread's scratch, which stays mapped between calls. A nested call, as from a
// parallel_for that steals work, finds it gone and gets its own.
class ScratchLease {
 public:
  explicit ScratchLease(int64_t bytes);
  ScratchLease(const ScratchLease&) = delete;
  ScratchLease& operator=(const ScratchLease&) = delete;
  ~ScratchLease();

  [[nodiscard]] std::byte* Data() const { return pages_.Data(); }

 private:
  Pages pages_;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_MEMORY_H_
