// Waiting without sleeping, for a short while.
#ifndef INNERTILE_RUNTIME_SPIN_H_
#define INNERTILE_RUNTIME_SPIN_H_

#include <cstdint>

#include "platform/cpu.h"
#include "platform/os.h"

namespace innertile {

// Says whether `ready` came true in time.
template <typename Ready>
bool SpinFor(int64_t nanoseconds, const Ready& ready) {
  constexpr int kPausesPerClockReading = 32;
  for (int64_t deadline = 0;;) {
    for (int i = 0; i < kPausesPerClockReading; ++i) {
      if (ready()) return true;
      PauseInSpinLoop();
    }
    const int64_t now = os::Nanoseconds();
    if (deadline == 0) deadline = now + nanoseconds;
    if (now >= deadline) return false;
  }
}

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_SPIN_H_
