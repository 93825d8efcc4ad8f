// What the library finds out once for each process.
#ifndef INNERTILE_API_LIBRARY_H_
#define INNERTILE_API_LIBRARY_H_

#include <atomic>
#include <cstdint>

#include "innertile/innertile.h"
#include "platform/host.h"
#include "runtime/kernel_table.h"
#include "runtime/report.h"
#include "runtime/threads/team.h"

namespace innertile {

struct Library {
  Host host;
  KernelTable kernels;
  Reporter reporter;
  std::atomic<int> threads;

  // Fails if INNERTILE_TARGET cannot be honoured.
  [[nodiscard]] const Target& CheckedTarget() const;
  // `asked` is the `threads` field of an option struct.
  [[nodiscard]] int ThreadCount(int32_t asked) const;
};

// Never destroyed, so that it serves while the process exits.
Library& TheLibrary();

}  // namespace innertile

#endif  // INNERTILE_API_LIBRARY_H_
