// Waking a worker narrows its affinity for a moment. Two wakers at once must not leave it narrowed.
#include "runtime/threads/placement.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/syscall.h>

#include <array>
#include <cstdarg>
#include <functional>
#include <future>
#include <thread>
#include <utility>
#include <vector>

#include "platform/os.h"

namespace {

// Runs once, in the middle of this thread's next waking.
thread_local std::function<void()> on_waking;

}  // namespace

// The linker sends the runtime's system calls here.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" long __real_syscall(long number, ...);
extern "C" long __wrap_syscall(long number, ...) {
  std::array<long, 6> words = {};
  va_list arguments;
  va_start(arguments, number);
  for (long& word : words) word = va_arg(arguments, long);
  va_end(arguments);
  if (number == SYS_futex && on_waking) std::exchange(on_waking, nullptr)();
  return __real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace innertile {
namespace {

int AllowedCpusOfThisThread() {
  cpu_set_t set;
  sched_getaffinity(0, sizeof set, &set);
  return CPU_COUNT(&set);
}

TEST(Placement, TwoWakersAtOnceLeaveAWorkerAllItsCpus) {
  const int allowed = AllowedCpusOfThisThread();
  if (allowed < 2) GTEST_SKIP() << "one CPU leaves nothing to narrow";
  const os::CpuSet cpus = os::SetOf(os::AllowedCpus(os::ThreadId()));
  Placement placement;
  placement.Enter(1, cpus);
  const auto wake = [&, cpu = os::CurrentCpu()](std::function<void()> meanwhile) {
    cpu_set_t one = {};
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
    on_waking = std::move(meanwhile);
    placement.WakeElsewhere(1, std::atomic<uint32_t>());
  };
  // The second waker begins after the first, and also ends after it.
  std::promise<void> first_began;
  std::promise<void> second_began;
  std::promise<void> first_ended;
  std::thread first([&] {
    wake([&] {
      first_began.set_value();
      second_began.get_future().wait();
    });
    first_ended.set_value();
  });
  first_began.get_future().wait();
  EXPECT_EQ(AllowedCpusOfThisThread(), allowed - 1);
  std::thread second(wake, [&] {
    second_began.set_value();
    first_ended.get_future().wait();
  });
  first.join();
  second.join();
  EXPECT_EQ(AllowedCpusOfThisThread(), allowed);
}

TEST(Placement, AThreadThatSomeoneElseMovesStaysThere) {
  const std::vector<int> allowed = os::AllowedCpus(os::ThreadId());
  if (allowed.size() < 2) GTEST_SKIP() << "one CPU leaves nothing to narrow";
  const os::CpuSet own = os::SetOf(allowed);
  const std::vector first = {allowed.front()};
  std::thread([&] {
    {
      const os::CpuBan ban(os::ThreadId(), own, first);
      const os::CpuSet pinned = os::SetOf(first);
      sched_setaffinity(0, sizeof pinned, reinterpret_cast<const cpu_set_t*>(&pinned));
    }
    EXPECT_EQ(os::AllowedCpus(os::ThreadId()), first);
    const os::CpuBan later(os::ThreadId(), own, first);
    EXPECT_EQ(os::AllowedCpus(os::ThreadId()), first);
  }).join();
}

}  // namespace
}  // namespace innertile
