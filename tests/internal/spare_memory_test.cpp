// The memory that is left for copies of weights, on mock folders.
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "platform/linux/system_files.h"

namespace innertile {
namespace {

class SpareMemoryTest : public testing::Test {
 protected:
  void SetUp() override { Write("proc/meminfo", "MemFree: 1 kB\nMemAvailable:    1000 kB\n"); }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text;
  }
  [[nodiscard]] int64_t Free(int64_t mapped = 0) const { return SpareMemory(root_, mapped); }

 private:
  std::filesystem::path root_ = testing::TempDir() + "free_memory_" + std::to_string(getpid());
};

TEST_F(SpareMemoryTest, IsWhatTheMachineHasAvailable) { EXPECT_EQ(Free(), 1024000); }

TEST_F(SpareMemoryTest, IsUnlimitedWhereNothingSays) {
  Write("proc/meminfo", "");
  EXPECT_EQ(Free(), INT64_MAX);
}

TEST_F(SpareMemoryTest, LeavesRoomForTheWholeModelAndForFilesInUse) {
  EXPECT_EQ(Free(24000), 1000000);
  Write("proc/self/status", "RssFile:\t 900 kB\n");
  EXPECT_EQ(Free(24000), 102400);
  EXPECT_EQ(Free(2000000), 0);
}

TEST_F(SpareMemoryTest, KeepsToAnAncestorCgroupAndCountsCachedFilesAsFree) {
  Write("proc/self/cgroup", "0::/jobs/one\n");
  Write("sys/fs/cgroup/jobs/one/memory.max", "max\n");
  Write("sys/fs/cgroup/jobs/memory.max", "9000\n");
  Write("sys/fs/cgroup/jobs/memory.current", "5000\n");
  Write("sys/fs/cgroup/jobs/memory.stat", "anon 4700\ninactive_file 200\nactive_file 100\n");
  EXPECT_EQ(Free(), 4300);
  Write("sys/fs/cgroup/jobs/memory.high", "4000\n");
  EXPECT_EQ(Free(), 0);
}

TEST_F(SpareMemoryTest, KeepsToAVersion1CgroupOfWhichOnlyTheTopIsMounted) {
  Write("proc/self/cgroup", "5:cpu,cpuacct:/x\n4:memory:/docker/abc\n");
  Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9000\n");
  Write("sys/fs/cgroup/memory/memory.usage_in_bytes", "5000\n");
  Write("sys/fs/cgroup/memory/memory.stat", "inactive_file 7\ntotal_inactive_file 200\n");
  EXPECT_EQ(Free(), 4200);
  Write("proc/self/cgroup", "4:memory:/docker/abc/batch\n");
  Write("sys/fs/cgroup/memory/batch/memory.limit_in_bytes", "3000\n");
  EXPECT_EQ(Free(), 3000);
}

TEST_F(SpareMemoryTest, KeepsToTheLimitOnAddressSpace) {
  Write("proc/self/status", "VmSize:\t 1 kB\n");
  Write("proc/self/limits", "Max address space   unlimited   unlimited   bytes\n");
  EXPECT_EQ(Free(), 1024000);
  Write("proc/self/limits", "Max address space   4024   unlimited   bytes\n");
  EXPECT_EQ(Free(2000), 3000);
}

TEST_F(SpareMemoryTest, KeepsToTheLimitOnData) {
  Write("proc/self/status", "VmData:\t 2 kB\n");
  Write("proc/self/limits", "Max data size   4048   unlimited   bytes\n");
  EXPECT_EQ(Free(), 2000);
}

TEST_F(SpareMemoryTest, KeepsToWhatCanBeCommittedWithoutOvercommit) {
  Write("proc/meminfo", "MemAvailable: 1000 kB\nCommitLimit: 500 kB\nCommitted_AS: 499 kB\n");
  EXPECT_EQ(Free(), 1024000);
  Write("proc/sys/vm/overcommit_memory", "2\n");
  EXPECT_EQ(Free(), 1024);
}

}  // namespace
}  // namespace innertile
