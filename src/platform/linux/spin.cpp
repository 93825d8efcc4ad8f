#include "platform/spin.h"

namespace innertile {

void WaitForNotice(const std::atomic<uint32_t>& value, uint32_t seen) { value.wait(seen); }

void NotifyAll(std::atomic<uint32_t>& value) { value.notify_all(); }

}  // namespace innertile
