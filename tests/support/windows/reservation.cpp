#include <windows.h>

#include <system_error>

#include "support/guarded_buffer.h"

namespace innertile::test {
namespace {

void* Checked(void* memory) {
  if (memory != nullptr) return memory;
  throw std::system_error(static_cast<int>(GetLastError()), std::system_category(), "VirtualAlloc");
}

}  // namespace

int64_t PageSize() { return 4096; }

Reservation::Reservation(int64_t bytes)
    : data_(static_cast<std::byte*>(
          Checked(VirtualAlloc(nullptr, bytes, MEM_RESERVE, PAGE_NOACCESS)))),
      size_(bytes) {}

Reservation::~Reservation() { VirtualFree(data_, 0, MEM_RELEASE); }

void Reservation::Open(int64_t offset, int64_t bytes, bool is_writable) {
  if (bytes == 0) return;
  Checked(VirtualAlloc(data_ + offset, bytes, MEM_COMMIT,
                       is_writable ? PAGE_READWRITE : PAGE_READONLY));
}

}  // namespace innertile::test
