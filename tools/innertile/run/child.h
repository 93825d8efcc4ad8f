// Runs another program as if the shell had run it.
#ifndef INNERTILE_TOOLS_INNERTILE_RUN_CHILD_H_
#define INNERTILE_TOOLS_INNERTILE_RUN_CHILD_H_

#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace innertile::tools {

using Environment = std::map<std::string, std::string>;

struct Child {
  std::vector<std::string> command;
  Environment settings;  // the variables that differ from this process's
  // These replace its standard streams, unless they are null.
  FILE* input = nullptr;
  FILE* output = nullptr;
  std::function<void(int process)> on_signal;  // is called before a signal is passed on
};

struct Ending {
  int status = 0;
  int signal = 0;  // the one that ended the program, if any did
  double seconds = 0;

  [[nodiscard]] bool HasFailed() const { return status != 0 || signal != 0; }
};

// These are a shell's statuses for a command that it cannot start.
inline constexpr int kCannotRun = 126;
inline constexpr int kNotFound = 127;

// Signals and Ctrl-C reach the child, and leave this process waiting for it. If the command cannot
// be started, this says why and exits.
Ending RunChild(const Child& spec);

// Writes the text to stderr, if that is still open, and ends this process as the child ended.
[[noreturn]] void EndLike(const Ending& ending, std::string_view last_words);

// The result is the name itself if no such program is found.
std::string FoundInPath(const std::string& program);

// These streams are for a child, and are null if they cannot be opened. The first reads nothing and
// drops what is written. The second is a file that is gone once it is closed.
FILE* OpenNothing();
FILE* OpenScratchFile();

// Puts the standard input back to where it stood at the first call. False if it is no file.
bool RewindInput();

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_INNERTILE_RUN_CHILD_H_
