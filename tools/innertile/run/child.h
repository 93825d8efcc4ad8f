// Runs another program as if the shell had run it.
#ifndef INNERTILE_TOOLS_INNERTILE_RUN_CHILD_H_
#define INNERTILE_TOOLS_INNERTILE_RUN_CHILD_H_

#include <sys/types.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace innertile::tools {

using Environment = std::map<std::string, std::string>;

struct Child {
  std::vector<std::string> command;
  Environment settings;  // the variables that differ from this process's
  // These replace its standard streams, unless they are negative.
  int input = -1;
  int output = -1;
  std::function<void(pid_t)> on_signal;  // is called before a signal is passed on
};

struct Ending {
  int status = 0;  // as waitpid() gives it
  double seconds = 0;
};

// This passes on the signals that this process is sent. If the command cannot be started, it says
// why and exits with 126 or 127, as a shell does.
Ending RunChild(const Child& spec);

// Ends this process with the same exit status, or by the same signal.
[[noreturn]] void EndLike(int status);

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_INNERTILE_RUN_CHILD_H_
