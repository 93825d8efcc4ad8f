#include "support/process.h"

#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "support/guarded_buffer.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __sanitizer_print_stack_trace();

namespace innertile::test {
namespace {

constexpr unsigned kHangSeconds = 120;

// GoogleTest prints nothing in the child of a death test. The exit is an ordinary one, so that it
// also shows that the library lets a process end while its pool is alive.
[[noreturn]] void RunAndExit(const std::function<void()>& body) {
  alarm(kHangSeconds);
  body();
  const testing::TestResult& result =
      *testing::UnitTest::GetInstance()->current_test_info()->result();
  for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
  std::exit(result.Failed() ? 1 : 0);
}

}  // namespace

bool IsSanitized() { return &__sanitizer_print_stack_trace != nullptr; }

void InFreshProcess(const std::function<void()>& body, const std::string& stderr_pattern) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(RunAndExit(body), testing::ExitedWithCode(0), stderr_pattern);
}

int InForkedChild(const std::function<int()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(kHangSeconds);
    _exit(body());
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) throw std::runtime_error("cannot fork");
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

void OnAStackOf(size_t bytes, std::function<void()> body) {
  const GuardedBuffer stack(bytes);
  pthread_attr_t attributes;
  ASSERT_EQ(pthread_attr_init(&attributes), 0);
  ASSERT_EQ(pthread_attr_setstack(&attributes, stack.data(), stack.size()), 0);
  const auto run = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &body), 0);
  ASSERT_EQ(pthread_join(thread, nullptr), 0);
}

int64_t ProcessStatus(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field + ":")) return std::stoll(line.substr(field.size() + 1));
  }
  throw std::runtime_error("/proc/self/status has no " + field);
}

}  // namespace innertile::test
