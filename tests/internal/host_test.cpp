// Detection, on mock folders and made-up CPUID words.
#include "platform/host.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <vector>

#include "platform/cpu_features.h"
#include "platform/linux/system_files.h"
#include "platform/os.h"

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

  static std::string Folder(int cpu) { return "/sys/devices/system/cpu/cpu" + std::to_string(cpu); }

  // Some cores of one kind, each with `threads` CPUs; `sharing` cores have one L2.
  struct Kind {
    int cores, threads, sharing;
    const char *l1, *l2;
    int capacity;
  };

  std::vector<int> AddCores(std::initializer_list<Kind> kinds) const {
    std::vector<int> cpus;
    for (const Kind& kind : kinds) {
      const int first = static_cast<int>(cpus.size());
      for (int i = 0; i < kind.cores * kind.threads; ++i) {
        const auto group = [&](int size) {
          const int low = first + i / size * size;
          return std::to_string(low) + (size == 1 ? "" : "-" + std::to_string(low + size - 1));
        };
        const int cpu = cpus.emplace_back(first + i);
        AddCache(0, "Data", 1, kind.l1, cpu);
        AddCache(2, "Unified", 2, kind.l2, cpu);
        Write(Folder(cpu) + "/cache/index2/shared_cpu_list", group(kind.sharing * kind.threads));
        Write(Folder(cpu) + "/topology/thread_siblings_list", group(kind.threads));
        if (kind.capacity > 0) Write(Folder(cpu) + "/cpu_capacity", std::to_string(kind.capacity));
      }
    }
    Write("/sys/devices/system/cpu/online", "0-" + std::to_string(cpus.back()));
    return cpus;
  }

  void AddCache(int index, const char* type, int level, const char* size, int cpu = 0) const {
    const std::string folder = Folder(cpu) + "/cache/index" + std::to_string(index);
    Write(folder + "/type", type);
    Write(folder + "/level", std::to_string(level));
    Write(folder + "/size", size);
  }

  std::string root = testing::TempDir() + "innertile-XXXXXX";
};

TEST_F(MockRoot, WithNoSysfsTheDefaultsHold) {
  const Caches caches = SmallestCaches(ReadTopology(root), {111, 222});
  EXPECT_EQ(caches.l1, 111);
  EXPECT_EQ(caches.l2, 222);
  EXPECT_FALSE(ReadCpuQuota(root));
  EXPECT_GE(UsableCores(), 1);
}

TEST_F(MockRoot, DataCachesAreReadAndAbsurdOnesBounded) {
  AddCache(0, "Data", 1, "48K");
  AddCache(1, "Instruction", 1, "32K");
  AddCache(2, "Unified", 2, "1280K");
  AddCache(3, "Unified", 3, "30720K");
  EXPECT_EQ(SmallestCaches(ReadTopology(root), {}).l1, 48 << 10);
  EXPECT_EQ(SmallestCaches(ReadTopology(root), {}).l2, 1280 << 10);
  AddCache(2, "Unified", 2, "262144K");
  EXPECT_EQ(SmallestCaches(ReadTopology(root), {}).l2, 2 << 20);
}

TEST_F(MockRoot, AlderLakeHasAThreadForEachCoreAndTheSmallCoresCaches) {
  const std::vector<int> cpus = AddCores({{6, 2, 1, "48K", "1280K"}, {8, 1, 4, "32K", "2048K"}});
  EXPECT_EQ(SmallestCaches(ReadTopology(root), {}).l1, 32 << 10);
  EXPECT_EQ(SmallestCaches(ReadTopology(root), {}).l2, 512 << 10);
  EXPECT_EQ(WorthwhileCpus(ReadTopology(root), cpus), 14);
  EXPECT_EQ(WorthwhileCpus(ReadTopology(root), {0, 1, 2, 19}), 3);
}

TEST_F(MockRoot, APhonesSlowestCoresCountOnlyWhenTheyAreAlone) {
  const std::vector<int> cpus = AddCores({{4, 1, 1, "32K", "128K", 160},
                                          {3, 1, 1, "64K", "512K", 870},
                                          {1, 1, 1, "64K", "1024K", 1024}});
  EXPECT_EQ(SmallestCaches(ReadTopology(root), {}).l1, 32 << 10);
  EXPECT_EQ(SmallestCaches(ReadTopology(root), {}).l2, 128 << 10);
  EXPECT_EQ(WorthwhileCpus(ReadTopology(root), cpus), 4);
  EXPECT_EQ(WorthwhileCpus(ReadTopology(root), {0, 1, 2}), 3);
}

TEST_F(MockRoot, SlowerCoresThatKeepUpAllCount) {
  const std::vector<int> cpus =
      AddCores({{2, 1, 2, "64K", "4096K", 714}, {8, 1, 4, "128K", "12288K", 1024}});
  EXPECT_EQ(SmallestCaches(ReadTopology(root), {}).l2, 2 << 20);
  EXPECT_EQ(WorthwhileCpus(ReadTopology(root), cpus), 10);
}

TEST_F(MockRoot, AboveEightCpusEachCoreHasOneThread) {
  const std::vector<int> cpus = AddCores({{16, 2, 1, "48K", "2048K"}});
  EXPECT_EQ(WorthwhileCpus(ReadTopology(root), cpus), 16);
  EXPECT_EQ(WorthwhileCpus(ReadTopology(root), {cpus.begin(), cpus.begin() + 10}), 5);
  EXPECT_EQ(WorthwhileCpus(ReadTopology(root), {0, 2, 4, 6, 8, 10, 12, 14, 16, 17}), 9);
  EXPECT_EQ(WorthwhileCpus(ReadTopology(root + "/nothing"), cpus), 32);
}

TEST_F(MockRoot, WeightsAreSpreadOverTheNodesWithOurCpusAndMemory) {
  using Nodes = std::vector<int>;
  const std::vector<int> everywhere = {0, 4, 8, 13};
  EXPECT_EQ(NodesToSpreadOver(root, everywhere), Nodes{});
  // Node 2 has no memory, and node 4 no CPUs.
  const std::string folder = "/sys/devices/system/node/";
  Write(folder + "has_memory", "0-1,3-4");
  for (int node = 0; node < 5; ++node) {
    Write(folder + "node" + std::to_string(node) + "/cpulist",
          node == 4 ? "" : std::to_string(4 * node) + "-" + std::to_string((4 * node) + 3));
  }
  EXPECT_EQ(NodesToSpreadOver(root, everywhere), (Nodes{0, 1, 3}));
  EXPECT_EQ(NodesToSpreadOver(root, {1, 7}), (Nodes{0, 1}));
  EXPECT_EQ(NodesToSpreadOver(root, {4, 5}), Nodes{});
  Write("/proc/self/status", "Name:\ttest\nMems_allowed:\t1e\nMems_allowed_list:\t1-4\nOther:\t0");
  EXPECT_EQ(NodesToSpreadOver(root, everywhere), (Nodes{1, 3}));
}

TEST_F(MockRoot, FewLikeCoresKeepAllTheirThreadsAndTheirWholeL2) {
  EXPECT_EQ(WorthwhileCpus(ReadTopology(root), AddCores({{4, 2, 1, "48K", "1024K"}})), 8);
  EXPECT_EQ(SmallestCaches(ReadTopology(root), {}).l2, 1 << 20);
}

TEST_F(MockRoot, TheTightestCgroupAncestorLimits) {
  Write("/proc/self/cgroup", "0::/pods/mine");
  Write("/sys/fs/cgroup/pods/mine/cpu.max", "max 100000");
  EXPECT_FALSE(ReadCpuQuota(root));
  Write("/sys/fs/cgroup/pods/cpu.max", "250000 100000");
  EXPECT_EQ(ReadCpuQuota(root), 3);
  Write("/sys/fs/cgroup/cpu.max", "100000 100000");
  EXPECT_EQ(ReadCpuQuota(root), 1);
}

TEST_F(MockRoot, CgroupVersion1InAContainer) {
  Write("/proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/1f2e");
  Write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  Write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  EXPECT_FALSE(ReadCpuQuota(root));
  Write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(ReadCpuQuota(root), 1);
}

TEST_F(MockRoot, AGroupWithinAContainerOnAHostWithNoCpuLink) {
  Write("/proc/self/cgroup", "4:cpu,cpuacct:/docker/1f2e/batch");
  Write("/sys/fs/cgroup/cpu,cpuacct/batch/cpu.cfs_period_us", "100000");
  Write("/sys/fs/cgroup/cpu,cpuacct/batch/cpu.cfs_quota_us", "300000");
  EXPECT_EQ(ReadCpuQuota(root), 3);
}

TEST(DefaultThreads, TakeTheFirstSettingThatMakesSense) {
  EXPECT_EQ(DefaultThreads("3", "5", 8), 3);
  EXPECT_EQ(DefaultThreads("", "5,2", 8), 5);
  EXPECT_EQ(DefaultThreads("-1", "many", 8), 8);
}

template <typename Words>
std::string_view NameOf(const Words& words) {
  return Identify(words).target->name;
}

TEST(Cpu, AvxVnniServesWhereAvx512IsMissingOrWhenAskedFor) {
  CpuId cpu = {.signature = 0x90672,
               .leaf1_ecx = 0x7ffafbff,
               .leaf7_ebx = 0x239c27eb,
               .leaf7_1_eax = 1U << 4,
               .xcr0 = 0x207};
  EXPECT_EQ(NameOf(cpu), "alderlake");
  cpu.xcr0 = 0x3;
  EXPECT_EQ(NameOf(cpu), "x86-64");
  cpu.xcr0 = 0xe7;
  cpu.leaf7_ebx = 0xd39ffffb;
  cpu.leaf7_ecx = 1U << 11;
  EXPECT_EQ(NameOf(cpu), "cascadelake");
  EXPECT_TRUE(Has(Identify(cpu).features, FindTarget("alderlake")->features));
}

TEST(Cpu, HardwareCapabilitiesOutrankTheArmPartNumber) {
  constexpr uint64_t kNeoverseV1 = 0x411fd401;
  const auto name = [](uint64_t hwcap, uint64_t hwcap2, uint64_t midr) {
    return NameOf(HardwareCapabilities{hwcap, hwcap2, midr});
  };
  EXPECT_EQ(name(0x887, 0, 0), "cortex-a53");
  EXPECT_EQ(name(0x887, 0, 0x410fd083), "cortex-a72");
  EXPECT_EQ(name(0x10119fff, 0, 0x413fd0c1), "neoverse-n1");
  EXPECT_EQ(name(0xdfffffff, 0x1f201, kNeoverseV1), "neoverse-v1");
  EXPECT_EQ(name(0xdfffffff, 0x1f201, 0), "neoverse-v2");
  EXPECT_EQ(name(0xdfffffff, 0x2000, kNeoverseV1), "apple-m1");
  EXPECT_EQ(name(0x887, 0, kNeoverseV1), "cortex-a53");
}

TEST(Cpu, FeatureBitsAndXcr0OutrankTheModelNumber) {
  const CpuId skylake_x = {
      .signature = 0x50654, .leaf1_ecx = 0x7ffefbff, .leaf7_ebx = 0xd39ffffb, .xcr0 = 0xe7};
  EXPECT_EQ(NameOf(skylake_x), "skylake-avx512");
  CpuId masked = skylake_x;
  masked.leaf7_ebx &= ~(1U << 16);
  EXPECT_EQ(NameOf(masked), "haswell");
  masked = skylake_x;
  masked.xcr0 = 0x7;
  EXPECT_EQ(NameOf(masked), "haswell");
  masked.xcr0 = 0x3;
  EXPECT_EQ(NameOf(masked), "x86-64");

  CpuId zen5 = skylake_x;
  zen5.is_amd = true;
  zen5.signature = 0xb00f21;
  zen5.leaf7_ecx = 1U << 11;
  EXPECT_EQ(NameOf(zen5), "cascadelake");
  zen5.leaf7_1_eax = 1U << 5;
  EXPECT_EQ(NameOf(zen5), "znver5");
}

constexpr CpuId kSapphireRapids = {.signature = 0x806f8,
                                   .leaf1_ecx = 0x7ffefbff,
                                   .leaf7_ebx = 0xd39ffffb,
                                   .leaf7_ecx = 1U << 11,
                                   .leaf7_edx = 1U << 22 | 1U << 24 | 1U << 25,
                                   .leaf7_1_eax = 1U << 4 | 1U << 5,
                                   .xcr0 = 0x600e7};

TEST(Cpu, AmxNeedsItsFeatureBitsAndAKernelThatSavesIt) {
  CpuId cpu = kSapphireRapids;
  EXPECT_EQ(NameOf(cpu), "sapphirerapids");
  cpu.leaf7_1_eax |= 1U << 21;
  EXPECT_EQ(NameOf(cpu), "graniterapids");
  cpu.xcr0 = 0xe7;
  EXPECT_FALSE(Has(Identify(cpu).features, kAmx));
  for (const int bit : {22, 24, 25}) {
    cpu = kSapphireRapids;
    cpu.leaf7_edx &= ~(1U << bit);
    EXPECT_FALSE(Has(Identify(cpu).features, kAmx)) << bit;
  }
}

TEST(Cpu, TheModelNumberChoosesOnlyAmongTargetsWithTheSameFeatures) {
  const auto name = [](CpuId cpu, uint32_t model) {
    cpu.signature = (model >> 4 << 16) | 0x600 | ((model & 0xf) << 4);
    return NameOf(cpu);
  };
  CpuId cpu = kSapphireRapids;
  EXPECT_EQ(name(cpu, 0xcf), "emeraldrapids");
  EXPECT_EQ(name(cpu, 0xfe), "sapphirerapids");
  cpu.leaf7_edx = 0;
  EXPECT_EQ(name(cpu, 0x8f), "sapphirerapids-noamx");
  EXPECT_EQ(name(cpu, 0xcf), "sapphirerapids-noamx");
  EXPECT_EQ(name(cpu, 0x55), "cooperlake");
  cpu.leaf7_1_eax = 0;
  EXPECT_EQ(name(cpu, 0x55), "cascadelake");
  EXPECT_EQ(name(cpu, 0x6a), "icelake-server");
  EXPECT_EQ(name(cpu, 0x7e), "icelake-client");
  cpu.leaf7_ebx = 0x239c27eb;
  EXPECT_EQ(name(cpu, 0xbe), "haswell");
  cpu.leaf7_1_eax = 1U << 4;
  EXPECT_EQ(name(cpu, 0xbe), "gracemont");
  EXPECT_EQ(name(cpu, 0xaf), "sierraforest");
  EXPECT_EQ(name(cpu, 0xdd), "clearwaterforest");
  EXPECT_EQ(name(cpu, 0x97), "alderlake");
}

TEST(Cpu, Zen4AndZen5DifferByFamily) {
  CpuId cpu = kSapphireRapids;
  cpu.is_amd = true;
  cpu.leaf7_edx = 0;
  cpu.signature = 0xa10f11;
  EXPECT_EQ(NameOf(cpu), "znver4");
  cpu.signature = 0xb00f21;
  EXPECT_EQ(NameOf(cpu), "znver5");
}

TEST_F(MockRoot, ACgroupIsFoundAfterAPageOfOthers) {
  Write("/proc/self/cgroup", "9:name=other:/" + std::string(9000, 'x') + "\n0::/job");
  Write("/sys/fs/cgroup/job/cpu.max", "300000 100000");
  EXPECT_EQ(ReadCpuQuota(root), 3);
}

// Unlike a mock, /proc gives at most a page for each read, however much is asked for.
TEST(ProcFiles, AreReadPastTheirFirstPage) {
  const std::string text = os::ReadSmallFile("/proc/self/smaps");
  EXPECT_GT(text.size(), 8192);
  EXPECT_NE(text.find("[stack]"), std::string::npos);
}

}  // namespace
}  // namespace innertile
