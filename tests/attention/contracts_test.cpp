// What a query's bits may not depend on, and what a hidden key may not do.
#include <gtest/gtest.h>

#include <cfenv>
#include <cmath>
#include <string>

#include "attention/layer.h"
#include "support/element.h"
#include "support/process.h"

namespace innertile::test {
namespace {

class AttentionBits : public testing::TestWithParam<innertile_type> {
 protected:
  static AttentionCase Conversation() {
    return {.heads = 4,
            .queries = 30,
            .keys = 790,
            .depth = 64,
            .value_depth = 96,
            .kv_heads = 2,
            .q = GetParam() == INNERTILE_BF16 ? INNERTILE_BF16 : INNERTILE_F32,
            .k = GetParam(),
            .v = GetParam(),
            .cache_order = Order::kByRows,
            .causal = true,
            .has_alibi = true,
            .has_sinks = true};
  }
};
INSTANTIATE_TEST_SUITE_P(, AttentionBits,
                         testing::Values(INNERTILE_F32, INNERTILE_F16, INNERTILE_BF16,
                                         INNERTILE_Q8_0, INNERTILE_Q4_1),
                         [](const auto& info) { return innertile_type_name(info.param); });

std::string Explained(const innertile_attention_problem& problem) {
  const char* text = "";
  EXPECT_TRUE(Succeeded(innertile_attention_explain(&problem, &text)));
  return text;
}

std::vector<std::byte> ResultOf(AttentionLayer& layer) {
  EXPECT_TRUE(Succeeded(Attend(layer.Start())));
  return layer.ResultBytes();
}

TEST_P(AttentionBits, DependOnNeitherTheThreadsNorTheWay) {
  for (const int64_t queries : {1, 30}) {
    AttentionCase spec = Conversation();
    spec.queries = queries;
    AttentionLayer layer(spec);
    const std::vector<std::byte> alone = ResultOf(layer);
    for (size_t turn = 0; const int32_t threads : {2, 3, 4, 7, 16}) {
      innertile_attention_problem problem = layer.Start();
      problem.threads = threads;
      ASSERT_TRUE(Succeeded(Attend(problem, kWays[turn++])));
      ASSERT_TRUE(layer.ResultBytes() == alone) << Explained(problem);
    }
  }
}

// Each part also leaves out the keys after its last query's.
TEST_P(AttentionBits, AreTheSameAloneAndInABatch) {
  AttentionLayer layer(Conversation());
  const std::vector<std::byte> together = ResultOf(layer);
  for (const int64_t part : {1, 2, 5}) {
    const innertile_attention_problem whole = layer.Start();
    for (int64_t first = 0; first < whole.queries; first += part) {
      innertile_attention_problem problem = whole;
      problem.queries = part;
      problem.keys -= whole.queries - first - part;
      problem.q.data = static_cast<const std::byte*>(whole.q.data) +
                       first * whole.q.row_stride * SizeOf(whole.q.type);
      problem.out.data = static_cast<float*>(whole.out.data) + first * whole.out.row_stride;
      problem.threads = static_cast<int32_t>(1 + first % 3);
      ASSERT_TRUE(Succeeded(Attend(problem)));
    }
    EXPECT_TRUE(layer.ResultBytes() == together) << part;
  }
}

TEST_P(AttentionBits, AreTheSameHoweverKeysAreHiddenOrFound) {
  AttentionCase spec = Conversation();
  AttentionLayer causal(spec);
  spec.causal = false;
  spec.mask = INNERTILE_U8;
  spec.shows = [&](int64_t query, int64_t key) { return key <= query + spec.keys - spec.queries; };
  AttentionLayer masked(spec);
  innertile_attention_problem problem = causal.Start();
  const std::vector<std::byte> expected = ResultOf(causal);

  // The rows are listed backwards, and the cache is viewed backwards.
  std::vector<int32_t> rows(spec.keys);
  for (auto row = static_cast<int32_t>(spec.keys); int32_t& each : rows) each = --row;
  for (innertile_heads_input* cache : {&problem.k, &problem.v}) {
    cache->data =
        static_cast<const std::byte*>(cache->data) +
        (spec.keys - 1) * cache->row_stride * (causal.k.HasBlocks() ? 1 : SizeOf(GetParam()));
    cache->row_stride *= -1;
  }
  problem.cache_rows = rows.data();
  problem.cache_size = spec.keys;
  problem.causal = 0;
  problem.mask = masked.mask->Input();
  causal.Start();
  ASSERT_TRUE(Succeeded(Attend(problem)));
  EXPECT_TRUE(causal.ResultBytes() == expected);
}

TEST_P(AttentionBits, IgnoreNanInHiddenKeysAndValues) {
  for (const int64_t queries : {1, 14}) {
    for (const innertile_type mask : {INNERTILE_U8, INNERTILE_F16}) {
      AttentionCase spec = Conversation();
      spec.queries = queries;
      spec.threads = 3;
      spec.mask = mask;
      spec.shows = [](int64_t, int64_t key) {
        return key > 70 && key % 50 != 3 && key / 256 != 1 && key < 777;
      };
      AttentionLayer layer(spec);
      const std::vector<std::byte> clean = ResultOf(layer);
      for (const RowIndex row : layer.k.Rows()) {
        if (spec.shows(0, row.row)) continue;
        layer.k.Poison(row);
        layer.v.Poison(row);
      }
      EXPECT_TRUE(ResultOf(layer) == clean) << spec;
    }
  }
}

TEST(HiddenKeys, NanReachesOnlyTheQueriesThatSeeIt) {
  for (HeadsArray AttentionLayer::* cache : {&AttentionLayer::k, &AttentionLayer::v}) {
    AttentionLayer layer({.heads = 4, .queries = 20, .keys = 20, .kv_heads = 2, .causal = true});
    (layer.*cache).Poison({0, 1, 9});
    ASSERT_TRUE(Succeeded(Attend(layer.Start())));
    for (const RowIndex row : layer.out.Rows()) {
      EXPECT_EQ(std::isnan(layer.out.Row(row)[0]), row.head >= 2 && row.row >= 9)
          << row.head << ", " << row.row;
    }
    EXPECT_TRUE(layer.IsRight());
  }
}

TEST(HiddenKeys, AQueryThatSeesNoneGivesZeros) {
  const auto even_queries = [](int64_t query, int64_t) { return query % 2 == 0; };
  for (const AttentionCase& spec :
       std::initializer_list<AttentionCase>{{.queries = 2, .keys = 0},
                                            {.queries = 9, .keys = 4, .causal = true},
                                            {.queries = 2,
                                             .keys = 600,
                                             .mask = INNERTILE_F16,
                                             .shows = even_queries,
                                             .has_sinks = true,
                                             .threads = 4},
                                            {.queries = 2,
                                             .keys = 40,
                                             .cache_row = [](int64_t, int64_t) { return -1; },
                                             .cache_size = 1}}) {
    AttentionLayer layer(spec);
    for (const RowIndex row : layer.v.Rows()) layer.v.Poison(row);
    ASSERT_TRUE(layer.RunsRight());
    EXPECT_EQ(layer.out.Row({0, 0, 1}), std::vector<double>(32)) << spec;
  }
}

// A sliding window's earlier keys lie on pages that may not be read.
TEST(HiddenKeys, FarFromAnyVisibleOneAreNotRead) {
  constexpr int64_t kKeys = 4096;
  AttentionLayer layer(
      {.queries = 8,
       .keys = kKeys,
       .mask = INNERTILE_F16,
       .shows = [](int64_t query, int64_t key) { return key > 2100 + query && key < 2200 + query; },
       .threads = 2});
  constexpr int64_t kRowBytes = 32 * sizeof(float);
  innertile_attention_problem problem = layer.Start();
  Reservation pages(2 * kKeys * kRowBytes);
  for (int64_t offset = 0; innertile_heads_input* cache : {&problem.k, &problem.v}) {
    pages.Open(offset + 2048 * kRowBytes, 256 * kRowBytes);
    std::copy_n(static_cast<const std::byte*>(cache->data) + 2048 * kRowBytes, 256 * kRowBytes,
                pages.data() + offset + 2048 * kRowBytes);
    cache->data = pages.data() + offset;
    offset += kKeys * kRowBytes;
  }
  ASSERT_TRUE(Succeeded(Attend(problem)));
  EXPECT_TRUE(layer.IsRight());
}

TEST(HiddenKeys, RaiseNoFloatingPointException) {
  AttentionLayer layer(
      {.queries = 9,
       .keys = 300,
       .mask = INNERTILE_F32,
       .shows = [](int64_t query, int64_t key) { return query > 0 && key % 3 == 0; },
       .causal = true,
       .softcap = 30,
       .has_sinks = true});
  const innertile_attention_problem problem = layer.Start();
  std::feclearexcept(FE_ALL_EXCEPT);
  ASSERT_TRUE(Succeeded(Attend(problem)));
  EXPECT_EQ(std::fetestexcept(FE_INVALID | FE_DIVBYZERO), 0);
}

TEST(AttentionThreads, ShareTheKeysOfOneHead) {
  AttentionLayer layer({.heads = 4, .keys = 4096, .threads = 4});
  const std::string plan = Explained(layer.Start());
  EXPECT_TRUE(plan.ends_with(" key_splits=16 threads=4")) << plan;
}

TEST(AttentionScratch, DoesNotGrowWithQueriesTimesKeys) {
  AttentionLayer layer(
      {.heads = 8, .queries = 2, .keys = 2, .depth = 128, .value_depth = 128, .threads = 2});
  innertile_attention_problem problem = layer.Start();
  problem.out.head_stride = int64_t{128} << 20;
  const auto size_for = [&](int64_t length) {
    problem.queries = problem.keys = length;
    size_t bytes = 0;
    EXPECT_TRUE(Succeeded(innertile_attention_job_size(&problem, &bytes)));
    return bytes;
  };
  EXPECT_EQ(size_for(1 << 12), size_for(1 << 20));
  EXPECT_LT(size_for(1 << 20), 12U << 20);
}

TEST(AttentionScratch, OfAJobServesFewerQueriesAndKeys) {
  AttentionCase spec = {.heads = 6,
                        .queries = 40,
                        .keys = 1100,
                        .depth = 8,
                        .value_depth = 8,
                        .kv_heads = 3,
                        .cache_order = Order::kByRows,
                        .threads = 5};
  size_t bytes = 0;
  const innertile_attention_problem largest = AttentionLayer(spec).Start();
  ASSERT_TRUE(Succeeded(innertile_attention_job_size(&largest, &bytes)));
  const GuardedBuffer scratch(bytes);
  for (const auto& [queries, keys] : {std::pair(1, 1100), {7, 1025}, {39, 600}, {40, 3}}) {
    spec.queries = queries;
    spec.keys = keys;
    AttentionLayer layer(spec);
    const innertile_attention_problem problem = layer.Start();
    innertile_job* job = nullptr;
    ASSERT_TRUE(Succeeded(innertile_attention_job_prepare(&problem, scratch.data(), bytes, &job)));
    OnThreads(5, [&](int) { innertile_job_work(job); });
    EXPECT_TRUE(layer.IsRight());
  }
}

TEST(AttentionScratch, FitsASmallStack) {
  AttentionLayer layer({.queries = 9, .keys = 70, .k = INNERTILE_Q5_1, .v = INNERTILE_Q5_1});
  OnAStackOf(IsSanitized() ? 1 << 20 : 128 << 10, [&] { EXPECT_TRUE(layer.RunsRight()); });
}

TEST(ProcessVerbose, PrintsOneLineForAttention) {
  InFreshProcess(
      [] {
        SetVariable("INNERTILE_VERBOSE", "1");
        AttentionLayer layer(
            {.heads = 4, .queries = 3, .keys = 600, .k = INNERTILE_Q8_0, .threads = 2});
        innertile_attention_problem problem = layer.Start();
        problem.name = "layer 7";
        EXPECT_TRUE(Succeeded(Attend(problem)));
      },
      "^innertile: name=\"layer 7\" attention queries=3 keys=600 heads=4/1 depth=32/32 "
      "types=f32,q8_0,f32,f32 [^\n]* time=[0-9.]+us\n$");
}

}  // namespace
}  // namespace innertile::test
