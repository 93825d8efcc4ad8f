#include "ggml/weights/pages.h"

#include <cstdint>
#include <new>

#include "platform/windows/win32.h"

namespace innertile::ggml {
namespace {

constexpr size_t kPage = 4096;

}  // namespace

const char* const kWayToLockMore = "free some memory";

Reservation::Reservation(size_t bytes) {
  // Windows reserves no empty range.
  void* reserved = VirtualAlloc(nullptr, bytes + kPage, MEM_RESERVE, PAGE_NOACCESS);
  if (reserved == nullptr) throw std::bad_alloc();
  mapping_ = {static_cast<std::byte*>(reserved), bytes + kPage};
  bytes_ = mapping_.first(bytes);
}

Reservation::~Reservation() { VirtualFree(mapping_.data(), 0, MEM_RELEASE); }

bool Commit(std::span<std::byte> bytes) {
  return bytes.empty() ||
         VirtualAlloc(bytes.data(), bytes.size(), MEM_COMMIT, PAGE_READWRITE) != nullptr;
}

void Discard(std::span<std::byte> bytes) {
  const size_t skipped = -reinterpret_cast<uintptr_t>(bytes.data()) % kPage;
  if (bytes.size() < skipped + kPage) return;
  const std::span pages = bytes.subspan(skipped, (bytes.size() - skipped) / kPage * kPage);
  // The pages stay committed, since a weight may be packed there again.
  VirtualUnlock(pages.data(), pages.size());
  VirtualAlloc(pages.data(), pages.size(), MEM_RESET, PAGE_READWRITE);
  // To unlock pages that are not locked takes them out of the working set.
  VirtualUnlock(pages.data(), pages.size());
}

bool LockInMemory(std::span<std::byte> bytes) {
  if (bytes.empty() || VirtualLock(bytes.data(), bytes.size()) != 0) return true;
  // A process can lock no more than its least working set, which also holds page tables.
  const size_t more = bytes.size() + (size_t{1} << 20);
  SIZE_T least = 0;
  SIZE_T most = 0;
  return GetProcessWorkingSetSize(GetCurrentProcess(), &least, &most) != 0 &&
         SetProcessWorkingSetSize(GetCurrentProcess(), least + more, most + more) != 0 &&
         VirtualLock(bytes.data(), bytes.size()) != 0;
}

// Windows' large pages need a privilege, and cannot be committed or freed in parts.
void PreferHugePages(const Reservation& /*reservation*/) {}

}  // namespace innertile::ggml
