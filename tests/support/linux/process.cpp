#include "support/process.h"

#include <gtest/gtest.h>
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <stdexcept>

#include "support/guarded_buffer.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __sanitizer_print_stack_trace();

namespace innertile::test {

bool IsSanitized() { return &__sanitizer_print_stack_trace != nullptr; }

void EndIfHung() { alarm(kHangSeconds); }

void KeepToOneCpu() {
  cpu_set_t one_core;
  CPU_ZERO(&one_core);
  CPU_SET(sched_getcpu(), &one_core);
  ASSERT_EQ(sched_setaffinity(0, sizeof one_core, &one_core), 0);
}

void SetVariable(const char* name, const char* value) {
  value == nullptr ? unsetenv(name) : setenv(name, value, 1);
}

int InForkedChild(const std::function<int()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    EndIfHung();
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

int Aside(const std::function<int()>& body) { return InForkedChild(body); }

}  // namespace innertile::test
