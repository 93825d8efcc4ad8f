#include "support/guarded_buffer.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace innertile::test {
namespace {

// Small reservations are reused, by page count: the size sweeps would spend their time in mmap.
thread_local std::array<std::vector<std::unique_ptr<Reservation>>, 32> spares;

}  // namespace

GuardedBuffer::GuardedBuffer(size_t bytes, Edge edge) : size_(bytes) {
  const int64_t page = PageSize();
  const int64_t pages = (static_cast<int64_t>(bytes) + page - 1) / page;
  if (pages < std::ssize(spares) && !spares[pages].empty()) {
    pages_ = std::move(spares[pages].back());
    spares[pages].pop_back();
  } else {
    pages_ = std::make_unique<Reservation>((pages + 2) * page);
    pages_->Open(page, pages * page);
  }
  data_ = pages_->data() + page + (edge == Edge::kEnd ? (pages * page) - bytes : 0);
  std::fill_n(data_, bytes, kPoison);
}

GuardedBuffer::~GuardedBuffer() {
  const int64_t pages = (pages_->size() / PageSize()) - 2;
  if (pages < std::ssize(spares)) spares[pages].push_back(std::move(pages_));
}

}  // namespace innertile::test
