#include "runtime/memory.h"

#include "runtime/threads/thread_owned.h"

namespace innertile {
namespace {

// Mapping more than this anew costs little beside the product that needs it.
constexpr int64_t kMostKept = 256 * kMiB;

struct Kept {
  Pages pages;
};

}  // namespace

ScratchLease::ScratchLease(int64_t bytes) {
  if (Kept* kept = ThreadOwned<Kept>::Get()) pages_ = std::move(kept->pages);
  if (pages_.Size() >= bytes) return;
  pages_ = Pages();
  pages_ = Pages(RoundUp(bytes, bytes > 128 * kKiB ? 2 * kMiB : 128 * kKiB));
}

ScratchLease::~ScratchLease() {
  Kept* kept = ThreadOwned<Kept>::Get();
  if (kept != nullptr && pages_.Size() <= kMostKept) kept->pages = std::move(pages_);
}

}  // namespace innertile
