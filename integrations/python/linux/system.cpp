#include "python/core/system.h"

#include <sys/mman.h>

#include "common/openmp_team.h"

namespace innertile::python {

void RunOnTorchTeam(uintptr_t entry, int32_t team, int32_t threads, void (*work)(void*),
                    void* argument) {
  RunOnTeam(reinterpret_cast<GompParallel>(entry), team, threads, work, argument);
}

// malloc maps a large result afresh each time, and its page faults can take a third as long as the
// product. Huge pages fault 512 times less often.
void AdviseOfLargeResult(void* data, uintptr_t bytes) {
  constexpr uintptr_t kHugePage = 2 << 20;
  const auto start = reinterpret_cast<uintptr_t>(data);
  const uintptr_t first = (start + kHugePage - 1) / kHugePage * kHugePage;
  const uintptr_t end = (start + bytes) / kHugePage * kHugePage;
  madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
}

}  // namespace innertile::python
