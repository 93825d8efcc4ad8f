#include "runtime/threads/placement.h"

#include <span>

namespace innertile {
namespace {

constexpr int kNowhere = -1;

}  // namespace

Placement::Placement() {
  for (std::atomic<int>& cpu : cpus_) cpu = kNowhere;
}

void Placement::Enter(int thread, const os::CpuSet& cpus) {
  workers_[thread] = {os::ThreadId(), &cpus};
}

void Placement::Note(int thread) {
  // Written only on a change, since every thread reads these lines.
  const int cpu = os::CurrentCpu();
  if (cpus_[thread].load(std::memory_order_relaxed) != cpu) cpus_[thread] = cpu;
}

void Placement::NoteAsleep(int thread) { cpus_[thread] = kNowhere; }

void Placement::WakeElsewhere(int thread, const std::atomic<uint32_t>& word) {
  if (banned_[thread].exchange(true)) return os::WakeAll(word);
  {
    const os::CpuBan ban(workers_[thread].id, *workers_[thread].cpus, std::array{os::CurrentCpu()});
    os::WakeAll(word);
  }
  banned_[thread] = false;
}

void Placement::KeepApart(int thread, int threads) {
  Note(thread);
  std::array<int, kMostThreads> taken;
  int sharing = 0;
  const int own = cpus_[thread].load(std::memory_order_relaxed);
  for (int each = 0; each < threads; ++each) {
    taken[each] = cpus_[each].load(std::memory_order_relaxed);
    if (taken[each] == own) ++sharing;
  }
  if (own == kNowhere || sharing < 2 || banned_[thread].exchange(true)) return;
  {
    const os::CpuBan ban(workers_[thread].id, *workers_[thread].cpus,
                         std::span(taken).first(threads));
    Note(thread);
  }
  banned_[thread] = false;
}

}  // namespace innertile
