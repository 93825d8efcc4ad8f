#include "measure/unlike_cores.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <system_error>

#include "measure/system.h"

namespace innertile::measure {
namespace {

constexpr int64_t kPeriodNanoseconds = 250'000;

int64_t NanosecondsIntoPeriod() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_nsec % kPeriodNanoseconds;
}

// The timer fires as each period begins, so the signal's own cost is part of the half.
void SpinUntilHalfTime(int /*signal*/) {
  while (NanosecondsIntoPeriod() < kPeriodNanoseconds / 2) {
  }
}

}  // namespace

UnlikeCores::UnlikeCores(Team& team, const std::vector<int>& cpus) {
  std::vector<pid_t> ids(cpus.size());
  team.Run([&](int member) { ids[member] = static_cast<pid_t>(syscall(SYS_gettid)); });
  for (size_t member = 0; member < cpus.size(); ++member) PinThread(ids[member], cpus[member]);
  std::signal(SIGRTMIN, SpinUntilHalfTime);
  sigevent event = {.sigev_signo = SIGRTMIN, .sigev_notify = SIGEV_THREAD_ID};
  event._sigev_un._tid = ids.back();
  if (timer_create(CLOCK_MONOTONIC, &event, &timer_) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot create a timer");
  }
}

UnlikeCores::~UnlikeCores() { timer_delete(timer_); }

void UnlikeCores::Start() const {
  const itimerspec times = {.it_interval = {0, kPeriodNanoseconds},
                            .it_value = {0, kPeriodNanoseconds}};
  timer_settime(timer_, TIMER_ABSTIME, &times, nullptr);
}

void UnlikeCores::Stop() const {
  const itimerspec never = {};
  timer_settime(timer_, 0, &never, nullptr);
}

}  // namespace innertile::measure
