// Machines and jobs that Wine cannot be, from records made up as Windows documents them.
#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "platform/process_cpus.h"
#include "platform/process_limits.h"
#include "platform/windows/system_records.h"

namespace innertile {
namespace {

constexpr int64_t kGiB = int64_t{1} << 30;

class WindowsTopology : public testing::Test {
 protected:
  using Record = SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX;

  // Each `on_l2` of these cores share an L2.
  void AddCores(int count, int threads, int kind, int l1_kib, int l2_kib, int on_l2 = 1) {
    for (int core = 0; core < count; ++core, next_cpu_ += threads) {
      Record record = {.Relationship = RelationProcessorCore};
      reinterpret_cast<BYTE*>(&record.Processor)[1] = kind;
      record.Processor.GroupMask[0] = Next(threads);
      Add(record);
      AddCache(1, CacheData, l1_kib, threads);
      AddCache(1, CacheInstruction, 64, threads);
      if (core % on_l2 == 0) AddCache(2, CacheUnified, l2_kib, threads * on_l2);
    }
  }
  [[nodiscard]] Topology Read() const { return TopologyOf(records_); }

 private:
  [[nodiscard]] GROUP_AFFINITY Next(int cpus) const {
    return {((KAFFINITY{1} << cpus) - 1) << next_cpu_ % 64, static_cast<WORD>(next_cpu_ / 64)};
  }
  void AddCache(BYTE level, PROCESSOR_CACHE_TYPE type, int kib, int cpus) {
    Record record = {.Relationship = RelationCache};
    record.Cache = {.Level = level, .CacheSize = static_cast<DWORD>(kib << 10), .Type = type};
    record.Cache.GroupMask = Next(cpus);
    Add(record);
  }
  void Add(Record record) {
    record.Size = sizeof record;
    const auto bytes = std::as_bytes(std::span(&record, 1));
    records_.insert(records_.end(), bytes.begin(), bytes.end());
  }

  std::vector<std::byte> records_;
  int next_cpu_ = 0;
};

TEST_F(WindowsTopology, AHybridLaptopHasAThreadForEachCoreAndItsSmallCoresCaches) {
  AddCores(6, 2, 1, 48, 1280);
  AddCores(8, 1, 0, 32, 2048, 4);
  EXPECT_EQ(WorthwhileCpus(Read(), Read().online), 14);
  EXPECT_EQ(SmallestCaches(Read(), {}).l1, 32 << 10);
  EXPECT_EQ(SmallestCaches(Read(), {}).l2, 512 << 10);
  EXPECT_GT(Read().core_of(0).speed, Read().core_of(19).speed);
}

TEST_F(WindowsTopology, CpusAreNumberedThroughAllGroups) {
  AddCores(96, 2, 0, 32, 1024);
  EXPECT_EQ(Read().online.size(), 192);
  EXPECT_EQ(Read().core_of(131).cpus, (std::vector{130, 131}));
  EXPECT_EQ(WorthwhileCpus(Read(), Read().online), 96);
  EXPECT_EQ(SmallestCaches(Read(), {}).l2, 1 << 20);
}

TEST_F(WindowsTopology, WithNoRecordsTheDefaultsStand) {
  EXPECT_EQ(SmallestCaches(Read(), {111, 222}).l2, 222);
  EXPECT_EQ(WorthwhileCpus(Read(), {0, 1, 2}), 3);
}

TEST(WindowsMachine, HasTheProcessOnItsCpusWithMemoryToSpare) {
  EXPECT_TRUE(std::ranges::includes(ReadTopology().online, ProcessCpus()));
  EXPECT_GT(SpareMemory(0), 0);
  EXPECT_EQ(SpareMemory(int64_t{1} << 60), 0);
}

TEST(WindowsJob, ACapIsAQuotaAndAWeightIsNot) {
  EXPECT_EQ(QuotaOf({JobCpuRate::kEnabled | JobCpuRate::kHardCap, 2600}, 8), 3);
  EXPECT_EQ(QuotaOf({JobCpuRate::kEnabled | JobCpuRate::kLeastAndMost, 5000 << 16 | 100}, 8), 4);
  EXPECT_FALSE(QuotaOf({JobCpuRate::kEnabled | 2, 5}, 8));
  EXPECT_FALSE(QuotaOf({}, 8));
}

TEST(WindowsJob, SpareMemoryLeavesRoomForTheModelAndKeepsToEachLimit) {
  MemoryRecords records = {.machine = {.ullAvailPhys = 10 * kGiB, .ullAvailPageFile = 20 * kGiB},
                           .committed = kGiB,
                           .resident = 3 * kGiB};
  EXPECT_EQ(SpareMemory(records, 2 * kGiB), 10 * kGiB);
  EXPECT_EQ(SpareMemory(records, 5 * kGiB), 7 * kGiB);
  records.machine.ullAvailPageFile = 6 * kGiB;
  EXPECT_EQ(SpareMemory(records, 0), 6 * kGiB);
  records.job.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_PROCESS_MEMORY;
  records.job.ProcessMemoryLimit = 5 * kGiB;
  EXPECT_EQ(SpareMemory(records, 0), 4 * kGiB);
  records.job.BasicLimitInformation.LimitFlags |= JOB_OBJECT_LIMIT_JOB_MEMORY;
  records.job.JobMemoryLimit = 5 * kGiB;
  records.job.PeakJobMemoryUsed = 3 * kGiB;
  EXPECT_EQ(SpareMemory(records, 0), 2 * kGiB);
}

}  // namespace
}  // namespace innertile
