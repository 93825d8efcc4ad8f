#include "platform/spin.h"

namespace innertile {

void WaitForNotice(const std::atomic<uint32_t>& value, uint32_t seen) {
  os::SleepWhileEqual(value, seen);
}

void NotifyAll(std::atomic<uint32_t>& value) { os::WakeAll(value); }

}  // namespace innertile
