// What measuring needs from the operating system.
#ifndef INNERTILE_TOOLS_MEASURE_SYSTEM_H_
#define INNERTILE_TOOLS_MEASURE_SYSTEM_H_

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace innertile::measure {

// Such as "AMD EPYC (family 25, model 1)".
std::string CpuName();
// Such as "Linux 6.1.0 on x86_64".
std::string SystemName();

// The CPUs that this thread may use. Each core's first hardware thread comes before any second.
// On Windows there are none if the process spans processor groups, which a thread cannot.
std::vector<int> AllowedCpus();

// These throw std::system_error on failure.
void PinThisThread(int cpu);
void PinThread(int thread_id, int cpu);
void ConfineAllThreads(const std::vector<int>& cpus);

// While it lasts, this thread has the first allowed CPU and the others have the rest. Left to
// itself Linux often wakes a worker on its waker's CPU, which would halve a peer's speed or the
// peak.
class SeparateCpus {
 public:
  SeparateCpus();
  SeparateCpus(const SeparateCpus&) = delete;
  SeparateCpus& operator=(const SeparateCpus&) = delete;
  ~SeparateCpus();

 private:
  std::vector<int> allowed_;
};

// A pool spins for a while after its last call, which would slow the next contender. Gives up
// after half a second.
void WaitForOtherThreadsToSleep();

void AdviseHugePages(void* data, size_t bytes);

// Replaces the last line of progress on stderr, if that is a terminal. No text clears it.
void ShowProgress(std::string_view text);

// Writes the bytes to a file that has no name, and maps it. Throws std::system_error.
std::shared_ptr<std::byte> MapTemporaryFile(std::span<const std::byte> bytes);

}  // namespace innertile::measure

#endif  // INNERTILE_TOOLS_MEASURE_SYSTEM_H_
