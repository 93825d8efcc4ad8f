// The `innertile` that a wheel puts on the path. It starts the real one, which lies in the package.
// A Python script cannot do that faithfully: Python overwrites the settings of two signals and may
// change the locale's variables, and `innertile run` would pass those on to its command.
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kNotFound = 127 };

// Python's installer writes the script beside this program, and it prints the real program's path.
static int AskForPath(char* script, char* path, size_t room) {
  int ends[2];
  posix_spawn_file_actions_t actions;
  pid_t child = 0;
  if (pipe2(ends, O_CLOEXEC) != 0 || posix_spawn_file_actions_init(&actions) != 0 ||
      posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) != 0 ||
      posix_spawn(&child, script, &actions, NULL, (char*[]){script, NULL}, environ) != 0) {
    return 0;
  }
  close(ends[1]);
  waitpid(child, NULL, 0);
  return read(ends[0], path, room - 1) > 0;
}

int main(int argc, char** argv) {
  (void)argc;
  static const char kSuffix[] = "-path";
  static char script[PATH_MAX + sizeof kSuffix];
  static char path[PATH_MAX];
  const ssize_t length = readlink("/proc/self/exe", script, PATH_MAX);
  if (length > 0) memcpy(script + length, kSuffix, sizeof kSuffix);
  if (length > 0 && AskForPath(script, path, sizeof path)) execv(path, argv);
  fprintf(stderr, "innertile: cannot find the package through %s; install it again\n", script);
  return kNotFound;
}
