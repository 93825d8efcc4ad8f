// What `innertile run` learns of the processes that it starts: counters in memory that all of them
// map, so that the counts survive however a process ends.
#ifndef INNERTILE_INTEGRATIONS_GGML_TALLY_H_
#define INNERTILE_INTEGRATIONS_GGML_TALLY_H_

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>

namespace innertile::ggml {

struct Tally {
  // Names the file to map.
  static constexpr const char* kVariable = "INNERTILE_RUN_TALLY";
  static constexpr uint64_t kMagic = 0x31594c4c41544e49;

  struct Calls {
    std::atomic<uint64_t> count;
    std::atomic<uint64_t> nanoseconds;

    void Add(std::chrono::nanoseconds time) {
      ++count;
      nanoseconds += time.count();
    }
  };

  uint64_t magic = kMagic;
  Calls products;   // ggml's
  Calls attention;  // ggml's
  Calls matmuls;    // through innertile_matmul(), as the BLAS drop-in's go
  std::atomic<uint64_t> nodes_left;
  std::atomic<uint64_t> processes;
  std::atomic<uint64_t> processes_with_ggml;
  std::array<char, 256> reason_for_stepping_aside;
};

// Null outside `innertile run`.
inline Tally* TheTally() {
  static Tally* const kTally = []() -> Tally* {
    const char* path = std::getenv(Tally::kVariable);
    const int file = path == nullptr ? -1 : open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0) return nullptr;
    // The path is of a process that may be gone, and another may have its number.
    struct stat status = {};
    uint64_t magic = 0;
    const bool is_tally = fstat(file, &status) == 0 && status.st_size == sizeof(Tally) &&
                          pread(file, &magic, sizeof magic, 0) > 0 && magic == Tally::kMagic;
    void* mapped = is_tally
                       ? mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    close(file);
    return mapped == MAP_FAILED ? nullptr : static_cast<Tally*>(mapped);
  }();
  return kTally;
}

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_TALLY_H_
