// Address space, and the memory behind it.
#ifndef INNERTILE_INTEGRATIONS_GGML_WEIGHTS_PAGES_H_
#define INNERTILE_INTEGRATIONS_GGML_WEIGHTS_PAGES_H_

#include <cstddef>
#include <span>

namespace innertile::ggml {

// Addresses that cost no memory, and fault, until they are committed.
class Reservation {
 public:
  // Throws std::bad_alloc.
  explicit Reservation(size_t bytes);
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation();

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> mapping_;
  std::span<std::byte> bytes_;  // aligned for huge pages, where they are used
};

// Makes every page that the bytes touch usable. False if the system refuses.
bool Commit(std::span<std::byte> bytes);
// Frees the pages that lie wholly within the bytes.
void Discard(std::span<std::byte> bytes);
// Keeps the bytes' pages in RAM. False if the system refuses.
bool LockInMemory(std::span<std::byte> bytes);
// What a user can do about that refusal.
extern const char* const kWayToLockMore;
void PreferHugePages(const Reservation& reservation);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_WEIGHTS_PAGES_H_
