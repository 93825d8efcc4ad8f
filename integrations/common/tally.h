// What `innertile run` learns of the processes that it starts: counters in memory that all of them
// map, so that the counts survive however a process ends.
#ifndef INNERTILE_INTEGRATIONS_COMMON_TALLY_H_
#define INNERTILE_INTEGRATIONS_COMMON_TALLY_H_

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/profile.h"

namespace innertile {

// What a process was seen to have loaded, where that explains what was not served.
enum class Sighting : uint8_t {
  kPyTorch,
  kOnnxRuntime,
  kJulia,
  kOwnLapack,
  kOllama,
  kGgml,
  kPythonPackage
};

struct Tally {
  // On Linux the variable has the path of a memfd of this name. On Windows it has the name of a
  // file mapping, of which this is a part.
  static constexpr const char* kVariable = "INNERTILE_RUN_TALLY";
  static constexpr const char* kFileName = "innertile-run";

  struct Calls {
    std::atomic<uint64_t> count;
    std::atomic<uint64_t> nanoseconds;

    void Add(std::chrono::nanoseconds time) {
      ++count;
      nanoseconds += time.count();
    }
  };

  // Each thread takes the next of these in turn, since a shared count would cost more than a call.
  struct alignas(64) ThreadsCount {
    std::atomic<uint64_t> count;
  };

  using Text = std::array<char, 512>;

  Calls products;     // ggml's
  Calls attention;    // ggml's
  Calls other_nodes;  // ggml's
  Calls matmuls;      // through innertile_matmul(), as the BLAS drop-in's go
  std::atomic<uint64_t> nodes_left;
  std::atomic<uint64_t> processes;
  std::atomic<uint64_t> processes_with_ggml;
  std::atomic<uint64_t> counting_threads;
  std::atomic<uint32_t> sightings;  // a bit for each Sighting
  Text reason_for_stepping_aside;
  std::array<Text, 16> latest_programs;        // the paths of their executables
  std::array<ThreadsCount, 1024> handed_back;  // calls that went on to the program's own BLAS
  Profile profile;

  // Records what the path of a loaded library or program shows, if anything.
  void See(std::string_view path);
  // `process` is a number, or "self". Only Linux has this.
  void SeeLibrariesOf(const std::string& process) noexcept;
  [[nodiscard]] bool HasSeen(Sighting what) const {
    return (sightings >> static_cast<int>(what) & 1) != 0;
  }
};

// ggml loads one backend from GGML_BACKEND_PATH. Where `innertile run` puts the plug-in there, the
// user's own moves to this variable, and the plug-in loads it.
inline constexpr const char* kDisplacedBackendVariable = "INNERTILE_RUN_BACKEND_PATH";

// The result is null outside `innertile run`.
Tally* TheTally();

}  // namespace innertile

#endif  // INNERTILE_INTEGRATIONS_COMMON_TALLY_H_
