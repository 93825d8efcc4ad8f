// Runs another program with Innertile's drop-ins preloaded, and learns what they served.
#ifndef INNERTILE_TOOLS_INNERTILE_RUN_CHILD_H_
#define INNERTILE_TOOLS_INNERTILE_RUN_CHILD_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ggml/tally.h"

namespace innertile::tools {

using Environment = std::map<std::string, std::string>;

inline constexpr std::string_view kPluginFile = "libggml-innertile.so";
inline constexpr std::string_view kBlasFile = "libinnertile_blas.so";
inline constexpr std::string_view kCounterFile = "libinnertile_run.so";

// Counters that every process under a command adds to.
class SharedTally {
 public:
  SharedTally();
  SharedTally(const SharedTally&) = delete;
  SharedTally& operator=(const SharedTally&) = delete;
  ~SharedTally();

  // The settings that preload these libraries, after the user's own, and have them count here.
  [[nodiscard]] Environment Preloading(const std::vector<std::string_view>& files) const;

  [[nodiscard]] const ggml::Tally& counts() const { return *tally_; }
  // For a command in which the plug-in served nothing.
  [[nodiscard]] std::string WhyNoneWereServed() const;

 private:
  int file_;
  ggml::Tally* tally_;
};

// Runs a command with some variables changed, passing on the signals that this process is sent.
// `output` is a file for its standard output, or -1. Returns its status as waitpid() gives it. If
// the command cannot be started, this says why and exits with 126 or 127, as a shell does.
int RunChild(const std::vector<std::string>& command, const Environment& settings, int output = -1);

// Ends this process with the same exit status, or by the same signal.
[[noreturn]] void EndLike(int status);

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_INNERTILE_RUN_CHILD_H_
