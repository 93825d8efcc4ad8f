// The chunk lists for more cores than a test machine has, and their replay on unlike cores.
#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "measure/replay.h"

namespace innertile::measure {
namespace {

using Check = std::function<void(const ChunkList& alone, const ChunkList& list, int threads)>;

void ForEachListOfEnoughWork(const Check& check) {
  for (const int threads : kReplayedThreads) {
    int checked = 0;
    for (const char* name : {"haswell", "znver3", "sapphirerapids", "znver5"}) {
      for (const Product& product : ReplayedProducts()) {
        const ChunkList alone = ListChunks(product, *FindTarget(name), 1);
        if (!IsEnoughWork(alone, threads)) continue;
        const ChunkList list = ListChunks(product, *FindTarget(name), threads);
        SCOPED_TRACE(list.plan);
        check(alone, list, threads);
        ++checked;
      }
    }
    EXPECT_GE(checked, 20) << threads;
  }
}

TEST(ManyThreads, EachHasSeveralChunksAndTogetherTheyDoTheWholeProduct) {
  ForEachListOfEnoughWork([](const ChunkList& alone, const ChunkList& list, int threads) {
    EXPECT_EQ(list.threads, threads);
    EXPECT_GE(list.chunks.size(), 3 * threads);
    EXPECT_EQ(list.values, alone.values);
  });
}

TEST(ManyThreads, ActivationsArePackedOnceForAll) {
  int sharing = 0;
  ForEachListOfEnoughWork([&](const ChunkList& alone, const ChunkList& list, int) {
    if (alone.shared_bytes == 0) return;
    EXPECT_EQ(list.shared_bytes, alone.shared_bytes);
    ++sharing;
  });
  EXPECT_GT(sharing, 0);
}

TEST(ManyThreads, PlainOperandsArePackedOnceForTheMostThreads) {
  for (const char* name : {"haswell", "znver3", "sapphirerapids", "znver5"}) {
    for (const Product& product :
         {Product{.m = 4096, .n = 4096, .k = 4096}, Product{.m = 1001, .n = 999, .k = 1003},
          Product{.m = 50176, .n = 64, .k = 576}}) {
      const ChunkList alone = ListChunks(product, *FindTarget(name), 1);
      const ChunkList list = ListChunks(product, *FindTarget(name), 128);
      EXPECT_LE(list.shared_bytes + list.private_bytes, alone.private_bytes) << list.plan;
    }
  }
}

// Sharing a block could save only what it costs each thread to pack it again.
TEST(ManyThreads, PackingBlocksAgainTakesASmallShareOfTheWork) {
  constexpr double kPackedBytesPerCycle = 32 / 1.5;  // the cost model's, with AVX2
  ForEachListOfEnoughWork([](const ChunkList& alone, const ChunkList& list, int) {
    const auto again = static_cast<double>(list.private_bytes - alone.private_bytes);
    EXPECT_LT(again / kPackedBytesPerCycle, 0.125 * alone.work_cycles);
  });
}

TEST(ManyThreads, UnlikeCoresAreSeldomIdle) {
  ForEachListOfEnoughWork([](const ChunkList&, const ChunkList& list, int threads) {
    EXPECT_LT(Replay(list, QuarterSlow(threads)).idle_share, kMostIdleShare);
    EXPECT_LT(Replay(list, OneAtHalfSpeed(threads)).idle_share, kMostIdleShare);
  });
}

TEST(Replay, AStaticSplitWaitsForItsSlowestCore) {
  const ChunkList split = {.chunks = {8, {100, 0}}, .threads = 8};
  const Replayed replayed = Replay(split, OneAtHalfSpeed(8));
  EXPECT_DOUBLE_EQ(replayed.cycles, 200);
  EXPECT_DOUBLE_EQ(replayed.idle_share, 7.0 / 16);
}

TEST(Replay, ChunksWaitForTheirNodes) {
  const ChunkList reads = {.chunks = {4, {100, 0, 1000}}, .threads = 4};
  EXPECT_DOUBLE_EQ(Replay(reads, {1, 1, 1, 1}, {1, 5}).cycles, 800);
  EXPECT_DOUBLE_EQ(Replay(reads, {1, 1, 1, 1}, {2, 5}).cycles, 400);
  EXPECT_DOUBLE_EQ(Replay(reads, {1, 1, 1, 1}, {2, 50}).cycles, 100);
}

TEST(ManyThreads, SpreadingWeightsOverNodesSpeedsUpOneTokenAndNotAPrompt) {
  const auto gain = [](int64_t tokens) {
    const Product product = ModelProduct(INNERTILE_Q6_K, tokens, 128256, 4096);
    const ChunkList list = ListChunks(product, *FindTarget("sapphirerapids"), 128);
    double bytes = 0;
    for (const ChunkList::Chunk& chunk : list.chunks) bytes += chunk.bytes;
    EXPECT_NEAR(bytes, 128256.0 * 4096 / 256 * 210, 1000);
    const std::vector<double> speeds(128, 1);
    const Memory spread = ServerMemory(128);
    return Replay(list, speeds, {1, spread.bytes_per_cycle}).cycles /
           Replay(list, speeds, spread).cycles;
  };
  EXPECT_GT(gain(1), 3);
  EXPECT_LT(gain(512), 1.05);
}

TEST(Replay, AStageWaitsForTheOneBefore) {
  const ChunkList stages = {.chunks = {{100, 0}, {50, 1}, {50, 1}}, .threads = 2};
  const Replayed replayed = Replay(stages, {1, 1});
  EXPECT_DOUBLE_EQ(replayed.cycles, 150);
  EXPECT_DOUBLE_EQ(replayed.idle_share, 1.0 / 3);
}

}  // namespace
}  // namespace innertile::measure
