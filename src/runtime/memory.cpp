#include "runtime/memory.h"

namespace innertile {
namespace {

// Mapping more than this anew costs little beside the product that needs it.
constexpr int64_t kMostKept = 256 * kMiB;

// Set once the thread's scratch is destroyed: later destructors may still multiply.
thread_local bool thread_is_ending = false;

struct Kept {
  Pages pages;
  ~Kept() { thread_is_ending = true; }
};
thread_local Kept kept;

}  // namespace

ScratchLease::ScratchLease(int64_t bytes) {
  if (!thread_is_ending) pages_ = std::move(kept.pages);
  if (pages_.Size() >= bytes) return;
  pages_ = Pages();
  pages_ = Pages(RoundUp(bytes, bytes > 128 * kKiB ? 2 * kMiB : 128 * kKiB));
}

ScratchLease::~ScratchLease() {
  if (!thread_is_ending && pages_.Size() <= kMostKept) kept.pages = std::move(pages_);
}

}  // namespace innertile
