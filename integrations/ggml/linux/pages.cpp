#include "ggml/weights/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <new>

namespace innertile::ggml {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

size_t PageBytes() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

size_t BytesToBoundary(const std::byte* address, size_t alignment) {
  return -reinterpret_cast<uintptr_t>(address) % alignment;
}

}  // namespace

const char* const kWayToLockMore = "raise `ulimit -l`";

Reservation::Reservation(size_t bytes) {
  void* mapped = mmap(nullptr, bytes + kHugePage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  mapping_ = {static_cast<std::byte*>(mapped), bytes + kHugePage};
  bytes_ = mapping_.subspan(BytesToBoundary(mapping_.data(), kHugePage), bytes);
}

Reservation::~Reservation() { munmap(mapping_.data(), mapping_.size()); }

bool Commit(std::span<std::byte> bytes) {
  const size_t before = reinterpret_cast<uintptr_t>(bytes.data()) % PageBytes();
  return mprotect(bytes.data() - before, before + bytes.size(), PROT_READ | PROT_WRITE) == 0;
}

void Discard(std::span<std::byte> bytes) {
  const size_t page = PageBytes();
  const size_t skipped = BytesToBoundary(bytes.data(), page);
  if (bytes.size() < skipped + page) return;
  const std::span pages = bytes.subspan(skipped, (bytes.size() - skipped) / page * page);
  if (madvise(pages.data(), pages.size(), MADV_DONTNEED) == 0) return;
  munlock(pages.data(), pages.size());  // locked pages cannot be freed
  madvise(pages.data(), pages.size(), MADV_DONTNEED);
}

bool LockInMemory(std::span<std::byte> bytes) { return mlock(bytes.data(), bytes.size()) == 0; }

void PreferHugePages(const Reservation& reservation) {
  madvise(reservation.bytes().data(), reservation.bytes().size(), MADV_HUGEPAGE);
}

}  // namespace innertile::ggml
