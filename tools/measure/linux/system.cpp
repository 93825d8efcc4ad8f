#include "measure/system.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <memory>
#include <system_error>
#include <thread>

namespace innertile::measure {
namespace {

std::string CpuInfo(std::string_view key) {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const size_t colon = line.find(": ");
    if (colon != std::string::npos && line.substr(0, line.find('\t')) == key) {
      return line.substr(colon + 2);
    }
  }
  return {};
}

bool IsFirstOnItsCore(int cpu) {
  std::ifstream file(
      fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
  int first = 0;
  return !(file >> first) || first == cpu;
}

std::vector<pid_t> ThreadIds() {
  std::vector<pid_t> ids;
  std::error_code no_proc;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task", no_proc)) {
    ids.push_back(std::stoi(entry.path().filename()));
  }
  return ids;
}

bool IsOtherRunningThread(pid_t id) {
  if (id == syscall(SYS_gettid)) return false;
  std::ifstream file(fmt::format("/proc/self/task/{}/stat", id));
  std::string line;
  std::getline(file, line);
  const size_t name_end = line.rfind(')');
  return name_end != std::string::npos && line.compare(name_end, 3, ") R") == 0;
}

void SetAffinity(pid_t id, const std::vector<int>& cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  if (sched_setaffinity(id, sizeof set, &set) != 0 && errno != ESRCH) {
    throw std::system_error(errno, std::generic_category(), "cannot set a thread's affinity");
  }
}

}  // namespace

std::string CpuName() {
  const std::string name = CpuInfo("model name");
  if (!name.empty()) {
    return fmt::format("{} (family {}, model {})", name, CpuInfo("cpu family"), CpuInfo("model"));
  }
  const std::string part = CpuInfo("CPU part");
  if (part.empty()) return "unknown CPU";
  return fmt::format("Arm (implementer {}, part {})", CpuInfo("CPU implementer"), part);
}

std::string SystemName() {
  utsname system = {};
  uname(&system);
  return fmt::format("{} {} on {}", system.sysname, system.release, system.machine);
}

std::vector<int> AllowedCpus() {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot read this thread's affinity");
  }
  std::vector<int> cpus;
  std::vector<int> siblings;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) (IsFirstOnItsCore(cpu) ? cpus : siblings).push_back(cpu);
  }
  cpus.insert(cpus.end(), siblings.begin(), siblings.end());
  return cpus;
}

void PinThisThread(int cpu) { SetAffinity(0, {cpu}); }

void PinThread(int thread_id, int cpu) { SetAffinity(thread_id, {cpu}); }

void ConfineAllThreads(const std::vector<int>& cpus) {
  for (const pid_t id : ThreadIds()) SetAffinity(id, cpus);
}

void WaitForOtherThreadsToSleep() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
  while (std::ranges::any_of(ThreadIds(), IsOtherRunningThread) &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(300));
  }
}

void AdviseHugePages(void* data, size_t bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  if (std::align(page, page, data, bytes) != nullptr) {
    madvise(data, bytes / page * page, MADV_HUGEPAGE);
  }
}

void ShowProgress(std::string_view text) {
  if (isatty(STDERR_FILENO) != 0) fmt::print(stderr, "\r\x1b[K{}", text);
}

std::shared_ptr<std::byte> MapTemporaryFile(std::span<const std::byte> bytes) {
  const size_t size = bytes.size();
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::tmpfile(), std::fclose);
  void* mapped = MAP_FAILED;
  if (file && std::fwrite(bytes.data(), 1, size, file.get()) == size &&
      std::fflush(file.get()) == 0) {
    mapped = mmap(nullptr, size, PROT_READ, MAP_SHARED, fileno(file.get()), 0);
  }
  if (mapped == MAP_FAILED) {
    throw std::system_error(errno, std::generic_category(),
                            "cannot map a temporary file of weights");
  }
  madvise(mapped, size, MADV_NOHUGEPAGE);
  auto* first = static_cast<volatile std::byte*>(mapped);
  for (size_t offset = 0; offset < size; offset += 4096)
    static_cast<void>(std::byte{first[offset]});
  return {static_cast<std::byte*>(mapped), [size](std::byte* data) { munmap(data, size); }};
}

}  // namespace innertile::measure
