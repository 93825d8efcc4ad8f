// For tests of what the library does to its process: first use, limits, threads and memory.
#ifndef INNERTILE_TESTS_SUPPORT_PROCESS_H_
#define INNERTILE_TESTS_SUPPORT_PROCESS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

namespace innertile::test {

// The same test objects are linked with and without sanitizers.
bool IsSanitized();

// Runs `body` in a new process, in which the library has done nothing yet. Its expectations count,
// and what it writes to stderr must match the regular expression.
void InFreshProcess(const std::function<void()>& body, const std::string& stderr_pattern = "^$");

// A temporary path that a test and its fresh process agree on.
std::string FileForFreshProcess();

// The rest is particular to each system.

inline constexpr unsigned kHangSeconds = 120;
void EndIfHung();

void KeepToOneCpu();

// A null value removes the variable.
void SetVariable(const char* name, const char* value);

// Gives what `body` does, and keeps its effects out of this process where the system can fork.
int Aside(const std::function<int()>& body);

// On Linux: the exit code of `body` in a forked child, or -1 if a signal or a hang ends it.
int InForkedChild(const std::function<int()>& body);

// Runs `body` on a new thread, whose stack ends at a guard page.
void OnAStackOf(size_t bytes, std::function<void()> body);

// A number from /proc/self/status, such as "Threads" or "RssAnon" (in KiB).
int64_t ProcessStatus(const std::string& field);

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_SUPPORT_PROCESS_H_
