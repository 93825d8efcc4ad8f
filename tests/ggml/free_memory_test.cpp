#include "free_memory.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace innertile::ggml {
namespace {

class FreeMemoryTest : public testing::Test {
 protected:
  void SetUp() override { Write("proc/meminfo", "MemFree: 1 kB\nMemAvailable:    1000 kB\n"); }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text;
  }
  [[nodiscard]] int64_t Free() const { return SpareMemory(root_); }

 private:
  std::filesystem::path root_ = testing::TempDir() + "free_memory_" + std::to_string(getpid());
};

TEST_F(FreeMemoryTest, IsWhatTheMachineHasAvailable) { EXPECT_EQ(Free(), 1024000); }

TEST_F(FreeMemoryTest, IsUnlimitedWhereNothingSays) {
  Write("proc/meminfo", "");
  EXPECT_EQ(Free(), INT64_MAX);
}

TEST_F(FreeMemoryTest, LeavesRoomForTheWholeModelAndForFilesInUse) {
  Write("proc/self/fd/3", "GGUF" + std::string(23996, ' '));
  EXPECT_EQ(Free(), 1000000);
  Write("proc/self/status", "RssFile:\t 900 kB\n");
  EXPECT_EQ(Free(), 78400);
  Write("proc/self/fd/4", "GGUF" + std::string(99996, ' '));
  EXPECT_EQ(Free(), 0);
}

TEST_F(FreeMemoryTest, KeepsToAnAncestorCgroupAndCountsCachedFilesAsFree) {
  Write("proc/self/cgroup", "0::/jobs/one\n");
  Write("sys/fs/cgroup/jobs/one/memory.max", "max\n");
  Write("sys/fs/cgroup/jobs/memory.max", "9000\n");
  Write("sys/fs/cgroup/jobs/memory.current", "5000\n");
  Write("sys/fs/cgroup/jobs/memory.stat", "anon 4700\ninactive_file 200\nactive_file 100\n");
  EXPECT_EQ(Free(), 4300);
  Write("sys/fs/cgroup/jobs/memory.high", "4000\n");
  EXPECT_EQ(Free(), 0);
}

TEST_F(FreeMemoryTest, KeepsToAVersion1CgroupOfWhichOnlyTheTopIsMounted) {
  Write("proc/self/cgroup", "5:cpu,cpuacct:/x\n4:memory:/docker/abc\n");
  Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9000\n");
  Write("sys/fs/cgroup/memory/memory.usage_in_bytes", "5000\n");
  Write("sys/fs/cgroup/memory/memory.stat", "inactive_file 7\ntotal_inactive_file 200\n");
  EXPECT_EQ(Free(), 4200);
  Write("proc/self/cgroup", "4:memory:/docker/abc/batch\n");
  Write("sys/fs/cgroup/memory/batch/memory.limit_in_bytes", "3000\n");
  EXPECT_EQ(Free(), 3000);
}

TEST_F(FreeMemoryTest, KeepsToTheLimitOnAddressSpace) {
  Write("proc/self/status", "VmSize:\t 1 kB\n");
  Write("proc/self/limits", "Max address space   unlimited   unlimited   bytes\n");
  EXPECT_EQ(Free(), 1024000);
  Write("proc/self/limits", "Max address space   4024   unlimited   bytes\n");
  EXPECT_EQ(Free(), 1500);
  Write("proc/self/fd/3", "GGUF" + std::string(1996, ' '));
  Write("proc/self/fd/4", "a log");
  EXPECT_EQ(Free(), 500);
}

TEST(ParseBytes, TakesTheUsualSpellings) {
  EXPECT_EQ(ParseBytes("0"), 0);
  EXPECT_EQ(ParseBytes("4096"), 4096);
  EXPECT_EQ(ParseBytes("3k"), 3072);
  EXPECT_EQ(ParseBytes("512MB"), 536870912);
  EXPECT_EQ(ParseBytes("1.5 GiB"), 1610612736);
  EXPECT_GT(ParseBytes("1e30T"), int64_t{1} << 60);
}

TEST(ParseBytes, RefusesTheRest) {
  for (const char* text : {"", "G", "-1", "nan", "8 gigs", "50%"}) {
    EXPECT_EQ(ParseBytes(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace innertile::ggml
