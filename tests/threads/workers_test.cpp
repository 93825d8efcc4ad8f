// The CPUs and the stacks that the pool's workers get.
#include <gtest/gtest.h>

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "innertile/innertile.h"
#include "support/process.h"

// More than a worker's stack, out of which glibc takes it.
thread_local std::array<char, size_t{600} * 1024> large_thread_local;

namespace innertile::test {
namespace {

using Cpus = std::set<int>;

Cpus CpusOf(pid_t thread) {
  cpu_set_t set = {};
  sched_getaffinity(thread, sizeof set, &set);
  Cpus cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.insert(cpu);
  }
  return cpus;
}

void Confine(const Cpus& cpus) {
  cpu_set_t set = {};
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  ASSERT_EQ(sched_setaffinity(0, sizeof set, &set), 0);
}

void MultiplyOnes(int64_t size, int threads) {
  const std::vector<float> ones(size * size, 1);
  std::vector<float> c(ones.size());
  innertile_problem problem = innertile_problem_init();
  problem.m = problem.n = problem.k = size;
  problem.a = problem.b = {ones.data(), INNERTILE_F32, size, 1};
  problem.c = {c.data(), INNERTILE_F32, size, 1};
  problem.threads = threads;
  ASSERT_EQ(innertile_matmul(&problem), INNERTILE_OK);
  EXPECT_EQ(c.back(), size);
}

// A worker names itself when it first runs, and leaves a CPU out while it moves. So this waits, and
// a worker with other CPUs ends the test by its alarm.
void AwaitAWorkerOn(const Cpus& cpus) {
  for (;; usleep(1000)) {
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string name;
      std::ifstream(task.path() / "comm") >> name;
      if (name == "innertile" && CpusOf(std::stoi(task.path().filename())) == cpus) return;
    }
  }
}

class Workers : public testing::Test {
 protected:
  void SetUp() override {
    const Cpus allowed = CpusOf(0);
    if (allowed.size() < 2) GTEST_SKIP() << "one CPU leaves nothing to pin";
    first = {*allowed.begin()};
    last = {*allowed.rbegin()};
    both = {*allowed.begin(), *allowed.rbegin()};
    unsetenv("INNERTILE_THREADS");
    unsetenv("OMP_NUM_THREADS");
  }

  // As importing PyTorch does. LLVM's runtime pins only when it is first used.
  static void LetOpenMpPin(const char* runtime, const char* variable, const char* value) {
    setenv(variable, value, 1);
    void* library = dlopen(runtime, RTLD_NOW | RTLD_LOCAL);
    ASSERT_NE(library, nullptr) << dlerror();
    reinterpret_cast<int (*)()>(dlsym(library, "omp_get_place_num"))();
    ASSERT_EQ(CpusOf(0).size(), 1U);
  }

  void ExpectBothCpusDespite(const char* runtime, const char* variable, const char* value) {
    InFreshProcess([&] {
      Confine(both);
      const int unpinned = InForkedChild(innertile_num_threads);
      LetOpenMpPin(runtime, variable, value);
      const Cpus pinned = CpusOf(0);
      EXPECT_EQ(innertile_num_threads(), unpinned);
      MultiplyOnes(200, 2);
      AwaitAWorkerOn(both);
      EXPECT_EQ(CpusOf(0), pinned);
    });
  }

  Cpus first;
  Cpus last;
  Cpus both;
};

TEST_F(Workers, LeaveTheCpuThatGnuOpenMpPinsTheCallerTo) {
  ExpectBothCpusDespite("libgomp.so.1", "OMP_PROC_BIND", "close");
  ExpectBothCpusDespite("libgomp.so.1", "OMP_PLACES", "threads");
}

TEST_F(Workers, LeaveTheCpuThatLlvmOpenMpPinsTheCallerTo) {
  if (InForkedChild([] { return dlopen("libomp.so.5", RTLD_LAZY) == nullptr ? 1 : 0; }) != 0) {
    GTEST_SKIP() << "libomp.so.5 is not installed";
  }
  ExpectBothCpusDespite("libomp.so.5", "KMP_AFFINITY", "granularity=fine,compact");
}

TEST_F(Workers, LeaveTheCpuOfAnotherPinnedThread) {
  InFreshProcess([&] {
    Confine(both);
    std::thread([&] {
      Confine(last);
      MultiplyOnes(200, 2);
    }).join();
    AwaitAWorkerOn(both);
  });
}

TEST_F(Workers, StayWithinTaskset) {
  InFreshProcess([&] {
    Confine(last);
    LetOpenMpPin("libgomp.so.1", "OMP_PROC_BIND", "close");
    EXPECT_EQ(innertile_num_threads(), 1);
    MultiplyOnes(200, 2);
    AwaitAWorkerOn(last);
  });
}

TEST_F(Workers, StayWhereTheProgramHasMovedItselfSinceOpenMpPinnedIt) {
  InFreshProcess([&] {
    Confine(both);
    LetOpenMpPin("libgomp.so.1", "OMP_PROC_BIND", "close");
    Confine(last);
    EXPECT_EQ(innertile_num_threads(), 1);
    MultiplyOnes(200, 2);
    AwaitAWorkerOn(last);
  });
}

TEST(WorkerStacks, AreSmallAndHoldTheProgramsThreadLocals) {
  InFreshProcess([] {
    large_thread_local.back() = 1;
    const int64_t before = ProcessStatus("VmSize");
    MultiplyOnes(600, 128);
    EXPECT_EQ(ProcessStatus("Threads"), 128);
    EXPECT_LT(ProcessStatus("VmSize") - before, 256 * 1024);
  });
}

}  // namespace
}  // namespace innertile::test
