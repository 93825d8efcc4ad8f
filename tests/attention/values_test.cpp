// Attention against the oracle: every type, every edge of a tile or a piece, and every option.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "attention/layer.h"
#include "support/choices.h"

namespace innertile::test {
namespace {

testing::AssertionResult IsRight(const AttentionCase& spec) {
  return AttentionLayer(spec).RunsRight();
}

class AttentionCache : public testing::TestWithParam<innertile_type> {};
INSTANTIATE_TEST_SUITE_P(, AttentionCache, testing::ValuesIn(kCacheTypes),
                         [](const auto& info) { return innertile_type_name(info.param); });

TEST_P(AttentionCache, EveryHeightOfTile) {
  for (int64_t queries = 1; queries <= 19; ++queries) {
    ASSERT_TRUE(IsRight({.queries = queries,
                         .keys = 130 + 7 * queries,
                         .depth = 64,
                         .value_depth = 32 * (1 + queries % 5),
                         .q = kFloatTypes[queries % 3],
                         .k = GetParam(),
                         .v = GetParam()}));
  }
}

TEST_P(AttentionCache, KeysAcrossEachEdgeBetweenGuards) {
  for (const int64_t edge : {1, 4, 8, 16, 32, 48, 64, 128, 256, 512}) {
    for (int64_t keys = edge - 1; keys <= edge + 1; ++keys) {
      for (const int64_t queries : {1, 13}) {
        ASSERT_TRUE(IsRight({.queries = queries,
                             .keys = keys,
                             .k = GetParam(),
                             .v = GetParam(),
                             .edge = Edge::kEnd}));
      }
    }
    ASSERT_TRUE(
        IsRight({.keys = edge + 1, .k = GetParam(), .v = GetParam(), .edge = Edge::kStart}));
  }
}

TEST_P(AttentionCache, EveryLayout) {
  for (const Order order : kOrders) {
    for (const int64_t queries : {1, 9}) {
      ASSERT_TRUE(IsRight({.batches = 2,
                           .heads = 6,
                           .queries = queries,
                           .keys = 70,
                           .kv_heads = 3,
                           .kv_batches = 2,
                           .k = GetParam(),
                           .v = GetParam(),
                           .cache_order = order,
                           .query_order = order}));
    }
  }
}

TEST_P(AttentionCache, AnyQueryIsWithinTheBoundOfItsRounding) {
  ASSERT_TRUE(IsRight({.queries = 7,
                       .keys = 40,
                       .depth = 96,
                       .k = GetParam(),
                       .v = INNERTILE_F16,
                       .rounds_q = innertile_type_block_values(GetParam()) > 1}));
}

TEST(Attention, EveryDepthToTwoTiles) {
  for (int64_t depth = 1; depth <= 130; ++depth) {
    ASSERT_TRUE(IsRight({.queries = depth % 2 == 0 ? 2 : 13,
                         .keys = 21,
                         .depth = depth,
                         .value_depth = 131 - depth,
                         .q = kFloatTypes[depth / 2 % 3],
                         .k = kFloatTypes[depth / 6 % 3],
                         .v = kFloatTypes[depth / 18 % 3],
                         .out = kFloatTypes[depth % 3]}));
  }
}

TEST(Attention, TheDeepestHeads) {
  for (const innertile_type type : {INNERTILE_F16, INNERTILE_Q4_1}) {
    for (const int64_t heads : {2, 50}) {
      ASSERT_TRUE(IsRight(
          {.heads = heads, .keys = 70, .depth = 1024, .value_depth = 1024, .k = type, .v = type}));
    }
  }
}

// As DeepSeek's latent attention has it.
TEST(Attention, ValuesThatAreAViewOfTheKeys) {
  AttentionLayer layer({.heads = 16,
                        .keys = 150,
                        .depth = 576,
                        .value_depth = 512,
                        .k = INNERTILE_F16,
                        .v = INNERTILE_F16});
  for (const RowIndex row : layer.k.Rows()) {
    const std::vector<double> key = layer.k.Row(row);
    for (int64_t i = 0; i < 512; ++i) layer.v.Set(row, i, key[i]);
  }
  innertile_attention_problem problem = layer.Start();
  problem.v = problem.k;
  ASSERT_TRUE(Succeeded(Attend(problem)));
  EXPECT_TRUE(layer.IsRight());
}

TEST(Attention, PiecesThatGrowWithTheKeys) {
  for (const int64_t keys : {8191, 8193, 8705, 17409}) {
    for (const int32_t threads : {1, 3}) {
      ASSERT_TRUE(IsRight({.heads = 2,
                           .keys = keys,
                           .depth = 8,
                           .value_depth = 8,
                           .scale = 1,
                           .threads = threads}));
    }
  }
}

TEST(Attention, MoreRowsThanOneLineHolds) {
  EXPECT_TRUE(IsRight(
      {.heads = 5, .queries = 203, .keys = 270, .depth = 8, .value_depth = 8, .causal = true}));
}

TEST(Attention, EachOptionAlone) {
  const AttentionCase plain = {.batches = 2,
                               .heads = 4,
                               .queries = 9,
                               .keys = 300,
                               .depth = 8,
                               .value_depth = 8,
                               .kv_heads = 2};
  const auto with = [&](const std::function<void(AttentionCase&)>& change) {
    AttentionCase spec = plain;
    change(spec);
    return IsRight(spec);
  };
  EXPECT_TRUE(with([](auto& spec) { spec.causal = true; }));
  EXPECT_TRUE(with([](auto& spec) { spec.scale = -0.7F; }));
  EXPECT_TRUE(with([](auto& spec) { spec.scale = 0; }));
  for (const float cap : {0.01F, 2.0F, 50.0F, 1e9F}) {
    EXPECT_TRUE(with([&](auto& spec) { spec.softcap = cap; })) << cap;
  }
  EXPECT_TRUE(with([](auto& spec) { spec.has_alibi = true; }));
  EXPECT_TRUE(with([](auto& spec) { spec.has_sinks = true; }));
  for (const innertile_type type : {INNERTILE_U8, INNERTILE_F32, INNERTILE_F16, INNERTILE_BF16}) {
    EXPECT_TRUE(with([&](auto& spec) {
      spec.mask = type;
      spec.mask_heads = 2;
      spec.has_mask_slopes = true;
    }));
  }
}

// With two keys the result is a sigmoid of the score, which shows the exponential by itself.
TEST(Attention, TheExponentialIsAccurateThroughItsRange) {
  AttentionLayer layer({.queries = 6000, .keys = 2, .depth = 1, .value_depth = 1});
  for (int64_t key = 0; key < 2; ++key) {
    layer.k.Set({0, 0, key}, 0, static_cast<double>(key));
    layer.v.Set({0, 0, key}, 0, static_cast<double>(key));
  }
  for (const RowIndex row : layer.q.Rows())
    layer.q.Set(row, 0, -0.0099 * static_cast<double>(row.row));
  ASSERT_TRUE(Succeeded(Attend(layer.Start())));
  for (const RowIndex row : layer.q.Rows()) {
    const double score = layer.q.Row(row)[0];
    // Without a fused multiply-add, reducing the score rounds it once more.
    ASSERT_NEAR(layer.out.Row(row)[0] * (1 + std::exp(-score)), 1, 5e-7 - 0x1p-24 * score) << score;
  }
}

TEST(Attention, ScoresOfTenThousandDoNotOverflow) {
  for (const double sign : {1, -1}) {
    AttentionLayer layer(
        {.queries = 3, .keys = 600, .depth = 1, .has_sinks = sign > 0, .threads = 2});
    for (const RowIndex row : layer.q.Rows()) layer.q.Set(row, 0, sign);
    for (const RowIndex row : layer.k.Rows())
      layer.k.Set(row, 0, 1e4 + static_cast<double>(row.row % 7));
    layer.k.Set({0, 0, 400}, 0, sign > 0 ? -1e4 : 3e4);
    EXPECT_TRUE(layer.RunsRight());
  }
}

// transformers masks with the lowest finite value, which hides nothing by itself.
TEST(Attention, AMaskOfTheLowestFiniteValueWeighsAllKeysAlike) {
  AttentionLayer layer({.keys = 300, .value_depth = 1, .mask = INNERTILE_F32});
  double mean = 0;
  for (int64_t key = 0; key < 300; ++key) {
    layer.mask->Set({}, key, std::numeric_limits<float>::lowest());
    mean += layer.v.Row({0, 0, key})[0] / 300;
  }
  ASSERT_TRUE(Succeeded(Attend(layer.Start())));
  EXPECT_NEAR(layer.out.Row({})[0], mean, 1e-6);
}

TEST(Attention, EmptySizesNeedNoData) {
  for (const auto size :
       {&innertile_attention_problem::batches, &innertile_attention_problem::heads,
        &innertile_attention_problem::queries, &innertile_attention_problem::value_depth}) {
    innertile_attention_problem problem = innertile_attention_problem_init();
    problem.queries = problem.keys = problem.depth = problem.value_depth = 1;
    problem.q.type = problem.k.type = problem.v.type = problem.out.type = INNERTILE_F32;
    problem.*size = 0;
    for (const Way way : kWays) EXPECT_TRUE(Succeeded(Attend(problem, way))) << way;
  }
}

AttentionCase AnyCase(Choices& choose) {
  AttentionCase spec = {.batches = choose.Between(1, 2),
                        .queries = choose.Between(1, choose.OneIn(2) ? 2 : 20),
                        .keys = choose.Between(1, 700),
                        .kv_heads = choose.Between(1, 3),
                        .q = choose.OneOf(kFloatTypes),
                        .k = choose.OneOf(kCacheTypes),
                        .v = choose.OneOf(kCacheTypes),
                        .out = choose.OneOf(kFloatTypes),
                        .cache_order = choose.OneOf(kOrders),
                        .query_order = choose.OneOf(kOrders),
                        .edge = choose.OneIn(2) ? Edge::kStart : Edge::kEnd,
                        .mask = choose.OneOf(std::array<innertile_type, 6>{
                            0, 0, INNERTILE_U8, INNERTILE_F32, INNERTILE_F16, INNERTILE_BF16}),
                        .causal = choose.OneIn(2),
                        .softcap = choose.OneIn(4) ? 3.0F : 0,
                        .has_mask_slopes = choose.OneIn(4),
                        .has_alibi = choose.OneIn(4),
                        .has_sinks = choose.OneIn(4),
                        .threads = static_cast<int32_t>(choose.Between(1, 5))};
  spec.heads = spec.kv_heads * choose.Between(1, 3);
  spec.kv_batches = choose.Between(1, spec.batches);
  spec.mask_batches = choose.Between(1, spec.batches);
  spec.mask_heads = choose.OneOf(std::array<int64_t, 3>{1, spec.kv_heads, spec.heads});
  const auto any_depth = [&](innertile_type type) {
    const int64_t step = innertile_type_block_values(type);
    return step * choose.Between(1, 70 / step);
  };
  spec.depth = any_depth(spec.k);
  spec.value_depth = any_depth(spec.v);
  if (choose.OneIn(2)) {
    spec.shows = [run = choose.Between(1, 400), shift = choose.Between(0, 50)](
                     int64_t query, int64_t key) { return (key + shift * query) / run % 2 == 1; };
  }
  if (choose.OneIn(3)) {
    spec.cache_size = spec.keys + 50;
    spec.cache_row = [run = choose.Between(1, 400), size = spec.cache_size](int64_t batch,
                                                                            int64_t key) {
      return static_cast<int32_t>(
          (key / run + batch) % 3 == 2 ? -1 - key : (key + key / run * 77 + batch) % size);
    };
  }
  return spec;
}

TEST(Property, AnyAttentionIsRight) {
  for (uint64_t seed = 0; seed < 150; ++seed) {
    Choices choose(seed);
    AttentionLayer layer(AnyCase(choose));
    ASSERT_TRUE(layer.RunsRight(choose.OneOf(kWays))) << "seed " << seed;
  }
}

}  // namespace
}  // namespace innertile::test
