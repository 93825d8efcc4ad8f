// Memory between inaccessible pages. Sanitizers do not see into generated code; the MMU does.
#ifndef INNERTILE_TESTS_SUPPORT_GUARDED_BUFFER_H_
#define INNERTILE_TESTS_SUPPORT_GUARDED_BUFFER_H_

#include <cstddef>
#include <cstdint>
#include <memory>

namespace innertile::test {

// Fresh memory holds this byte. It reads as NaN in every floating-point type.
inline constexpr std::byte kPoison{0xFF};

int64_t PageSize();

// The end of a buffer that touches a guard page.
enum class Edge : uint8_t { kEnd, kStart };

// Address space in which every access faults, except on the pages that have been opened.
class Reservation {
 public:
  explicit Reservation(int64_t bytes);
  ~Reservation();
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

  // Makes the pages under this range readable, and usually writable.
  void Open(int64_t offset, int64_t bytes, bool is_writable = true);
  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] int64_t size() const { return size_; }

 private:
  std::byte* data_;
  int64_t size_;
};

class GuardedBuffer {
 public:
  explicit GuardedBuffer(size_t bytes, Edge edge = Edge::kEnd);
  ~GuardedBuffer();
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] size_t size() const { return size_; }

 private:
  std::unique_ptr<Reservation> pages_;
  std::byte* data_;
  size_t size_;
};

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_SUPPORT_GUARDED_BUFFER_H_
