#include <csignal>

#include "innertile/commands.h"

namespace {

// Passing `ulimit -f` is then an error with a message, like a full disk. Unlike ignoring the
// signal, catching it is not passed on to a command.
void SurviveTooLargeFiles() {
  if (std::signal(SIGXFSZ, [](int) {}) == SIG_IGN) std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace

int main(int argc, char** argv) {
  SurviveTooLargeFiles();
  return innertile::tools::Main({argv + 1, argv + argc});
}
