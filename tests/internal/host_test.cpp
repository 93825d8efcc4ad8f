// Detection, on mock folders and made-up CPUID words.
#include "runtime/host.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "runtime/cpu.h"

namespace innertile {
namespace {

class MockRoot : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(root.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(root); }

  void Write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << text << '\n';
  }

  void AddCache(int index, const char* type, int level, const char* size) const {
    const std::string folder = "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
    Write(folder + "/type", type);
    Write(folder + "/level", std::to_string(level));
    Write(folder + "/size", size);
  }

  std::string root = testing::TempDir() + "innertile-XXXXXX";
};

TEST_F(MockRoot, WithNoSysfsTheDefaultsHold) {
  const Caches caches = ReadCaches(root, {111, 222});
  EXPECT_EQ(caches.l1, 111);
  EXPECT_EQ(caches.l2, 222);
  EXPECT_FALSE(ReadCpuQuota(root));
  EXPECT_GE(UsableCores(root), 1);
}

TEST_F(MockRoot, DataCachesAreReadAndAbsurdOnesBounded) {
  AddCache(0, "Data", 1, "48K");
  AddCache(1, "Instruction", 1, "32K");
  AddCache(2, "Unified", 2, "1280K");
  AddCache(3, "Unified", 3, "30720K");
  EXPECT_EQ(ReadCaches(root, {}).l1, 48 << 10);
  EXPECT_EQ(ReadCaches(root, {}).l2, 1280 << 10);
  AddCache(2, "Unified", 2, "262144K");
  EXPECT_EQ(ReadCaches(root, {}).l2, 2 << 20);
}

TEST_F(MockRoot, TheTightestCgroupAncestorLimits) {
  Write("/proc/self/cgroup", "0::/pods/mine");
  Write("/sys/fs/cgroup/pods/mine/cpu.max", "max 100000");
  EXPECT_FALSE(ReadCpuQuota(root));
  Write("/sys/fs/cgroup/pods/cpu.max", "250000 100000");
  EXPECT_EQ(ReadCpuQuota(root), 3);
  Write("/sys/fs/cgroup/cpu.max", "100000 100000");
  EXPECT_EQ(UsableCores(root), 1);
}

TEST_F(MockRoot, CgroupVersion1InAContainer) {
  Write("/proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/1f2e");
  Write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  Write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  EXPECT_FALSE(ReadCpuQuota(root));
  Write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(ReadCpuQuota(root), 1);
}

TEST(DefaultThreads, TakeTheFirstSettingThatMakesSense) {
  EXPECT_EQ(DefaultThreads("3", "5", 8), 3);
  EXPECT_EQ(DefaultThreads("", "5,2", 8), 5);
  EXPECT_EQ(DefaultThreads("-1", "many", 8), 8);
}

TEST(Cpu, FeatureBitsAndXcr0OutrankTheModelNumber) {
  const CpuId skylake_x = {
      .signature = 0x50654, .leaf1_ecx = 0x7ffefbff, .leaf7_ebx = 0xd39ffffb, .xcr0 = 0xe7};
  EXPECT_EQ(TargetOf(skylake_x).name, "skylake-avx512");
  CpuId masked = skylake_x;
  masked.leaf7_ebx &= ~(1U << 16);
  EXPECT_EQ(TargetOf(masked).name, "haswell");
  masked = skylake_x;
  masked.xcr0 = 0x7;
  EXPECT_EQ(TargetOf(masked).name, "haswell");
  masked.xcr0 = 0x3;
  EXPECT_EQ(TargetOf(masked).name, "x86-64");

  CpuId zen5 = skylake_x;
  zen5.is_amd = true;
  zen5.signature = 0xb00f21;
  zen5.leaf7_ecx = 1U << 11;
  EXPECT_EQ(TargetOf(zen5).name, "cascadelake");
  zen5.leaf7_1_eax = 1U << 5;
  EXPECT_EQ(TargetOf(zen5).name, "znver5");
}

}  // namespace
}  // namespace innertile
