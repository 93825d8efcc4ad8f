#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "support/guarded_buffer.h"

namespace innertile::test {

int64_t PageSize() { return sysconf(_SC_PAGESIZE); }

Reservation::Reservation(int64_t bytes) : size_(bytes) {
  void* data = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  data_ = static_cast<std::byte*>(data);
}

Reservation::~Reservation() { munmap(data_, size_); }

void Reservation::Open(int64_t offset, int64_t bytes, bool is_writable) {
  if (bytes == 0) return;  // qemu refuses an empty range
  const int64_t lead = offset % PageSize();
  if (mprotect(data_ + offset - lead, lead + bytes, PROT_READ | (is_writable ? PROT_WRITE : 0)) !=
      0) {
    throw std::system_error(errno, std::generic_category(), "mprotect");
  }
}

}  // namespace innertile::test
