// Has another program load Innertile's drop-ins, and learns what they served.
#ifndef INNERTILE_TOOLS_INNERTILE_RUN_PRELOAD_H_
#define INNERTILE_TOOLS_INNERTILE_RUN_PRELOAD_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "common/tally.h"
#include "innertile/run/child.h"

namespace innertile::tools {

inline constexpr std::string_view kPluginFile = "libggml-innertile.so";
inline constexpr std::string_view kBlasFile = "libinnertile_blas.so";

// The drop-ins lie beside libinnertile, wherever that was installed.
std::filesystem::path LibraryFolder();

// One run of a command, with counters that all of its processes add to.
class PreloadedRun {
 public:
  // The drop-ins come after the user's own preloads. The run is over when this returns.
  explicit PreloadedRun(Child child, bool profiles = false);
  PreloadedRun(const PreloadedRun&) = delete;
  PreloadedRun& operator=(const PreloadedRun&) = delete;
  ~PreloadedRun();

  [[nodiscard]] const Ending& ending() const { return ending_; }
  // The result is null if a limit on the size of files left no room for the counters.
  [[nodiscard]] const Tally* tally() const { return tally_; }
  [[nodiscard]] const std::string& program() const { return program_; }

 private:
  std::string program_;
  int file_;
  Tally* tally_ = nullptr;
  Ending ending_;
};

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_INNERTILE_RUN_PRELOAD_H_
