// Waiting without sleeping, for a short while.
#ifndef INNERTILE_PLATFORM_SPIN_H_
#define INNERTILE_PLATFORM_SPIN_H_

#include <atomic>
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

// These are std::atomic's wait and notify_all, which in MinGW's library can miss each other.
void WaitForNotice(const std::atomic<uint32_t>& value, uint32_t seen);
void NotifyAll(std::atomic<uint32_t>& value);

// Spins for a while and then sleeps, so whoever changes the value must call NotifyAll().
template <typename Predicate>
void Await(const std::atomic<uint32_t>& value, int64_t spin_nanoseconds,
           const Predicate& is_awaited) {
  if (SpinFor(spin_nanoseconds, [&] { return is_awaited(value.load()); })) return;
  for (uint32_t seen = value; !is_awaited(seen); seen = value) WaitForNotice(value, seen);
}

}  // namespace innertile

#endif  // INNERTILE_PLATFORM_SPIN_H_
