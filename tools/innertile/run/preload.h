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

extern const std::string_view kPluginFile;
extern const std::string_view kBlasFile;
extern const std::string_view kWhatRunServes;  // as the help says it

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
  // Gives the likely reason for a tally that counts no process.
  [[nodiscard]] std::string WhyNoProcessJoined() const;

 private:
  std::string program_;
  intptr_t file_;
  Tally* tally_ = nullptr;
  Ending ending_;
};

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_INNERTILE_RUN_PRELOAD_H_
