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
  Host host;  // its AMX has been neither asked for nor checked
  KernelTable kernels;
  Reporter reporter;
  std::atomic<int> threads;
  mutable std::atomic<const Host*> host_with_amx = nullptr;

  // The first call asks Linux for AMX, if the target has it, and checks its results.
  [[nodiscard]] const Host& HostWithAmx() const;
  // This fails if INNERTILE_TARGET cannot be honoured. Asking for AMX changes what the process may
  // do with signal stacks, so a product that has no use for it does not ask.
  [[nodiscard]] const Target& CheckedTarget(bool may_use_amx = true) const;
  // `asked` is the `threads` field of an option struct.
  [[nodiscard]] int ThreadCount(int32_t asked) const;
};

// The library is never destroyed, so that it serves while the process exits.
Library& TheLibrary();

}  // namespace innertile

#endif  // INNERTILE_API_LIBRARY_H_
