// A bad argument gives a status and a message that names it, and nothing is written.
#include <gtest/gtest.h>

#include <cmath>

#include "attention/layer.h"

namespace innertile::test {
namespace {

AttentionCase Valid() {
  return {.batches = 2,
          .heads = 6,
          .queries = 3,
          .keys = 5,
          .kv_heads = 2,
          .v = INNERTILE_Q8_0,
          .mask = INNERTILE_F16,
          .has_sinks = true,
          .cache_row = [](int64_t batch, int64_t key) { return static_cast<int32_t>(batch + key); },
          .cache_size = 6};
}

void ExpectRefused(std::string_view field,
                   const std::function<void(innertile_attention_problem&)>& spoil) {
  AttentionLayer layer(Valid());
  for (const Way way : {Way::kMatmul, Way::kJobInTurn}) {
    innertile_attention_problem problem = layer.Start();
    spoil(problem);
    EXPECT_TRUE(Refused(Attend(problem, way), field)) << "by " << way;
    EXPECT_TRUE(layer.IsUntouched()) << field;
  }
}

TEST(BadAttention, IsOtherwiseValid) { EXPECT_TRUE(AttentionLayer(Valid()).RunsRight()); }

TEST(BadAttention, Sizes) {
  EXPECT_TRUE(Refused(innertile_attention(nullptr), "problem"));
  ExpectRefused("size", [](auto& p) { p.size = 8; });
  ExpectRefused("queries", [](auto& p) { p.queries = -1; });
  ExpectRefused("keys", [](auto& p) { p.keys = INT64_MAX; });
  ExpectRefused("depth", [](auto& p) { p.depth = 0; });
  ExpectRefused("depth", [](auto& p) { p.depth = 1025; });
  ExpectRefused("value_depth", [](auto& p) { p.value_depth = 1056; });
  ExpectRefused("value_depth", [](auto& p) { p.value_depth = 16; });
  ExpectRefused("kv_heads", [](auto& p) { p.kv_heads = 4; });
  ExpectRefused("kv_batches", [](auto& p) { p.kv_batches = 3; });
  ExpectRefused("mask_heads", [](auto& p) { p.mask_heads = 12; });
  ExpectRefused("mask_batches", [](auto& p) { p.mask_batches = -1; });
  ExpectRefused("threads", [](auto& p) { p.threads = -1; });
  ExpectRefused("k.row_stride", [](auto& p) { p.k.row_stride = INT64_MAX; });
}

TEST(BadAttention, TypesAndNumbers) {
  ExpectRefused("q.type", [](auto& p) { p.q.type = INNERTILE_Q8_0; });
  ExpectRefused("k.type", [](auto& p) { p.k.type = INNERTILE_Q4_K; });
  ExpectRefused("k.type", [](auto& p) { p.k.type = INNERTILE_I8; });
  ExpectRefused("v.type", [](auto& p) { p.v.type = 0; });
  ExpectRefused("out.type", [](auto& p) { p.out.type = INNERTILE_F64; });
  ExpectRefused("mask.type", [](auto& p) { p.mask.type = INNERTILE_I32; });
  ExpectRefused("scale", [](auto& p) { p.scale = INFINITY; });
  ExpectRefused("softcap", [](auto& p) { p.softcap = -1; });
  ExpectRefused("softcap", [](auto& p) { p.softcap = NAN; });
}

TEST(BadAttention, Addresses) {
  ExpectRefused("q.data", [](auto& p) { p.q.data = nullptr; });
  ExpectRefused("v.data", [](auto& p) { p.v.data = nullptr; });
  ExpectRefused("out.data", [](auto& p) { p.out.data = nullptr; });
  ExpectRefused("cache_rows", [](auto& p) { p.cache_size = 5; });
  ExpectRefused("out.head_stride", [](auto& p) { p.out.head_stride = 0; });
  ExpectRefused("q.data", [](auto& p) { p.q.data = p.out.data; });
  ExpectRefused("k.data", [](auto& p) { p.k.data = p.out.data; });
  ExpectRefused("mask.data", [](auto& p) { p.mask.data = p.out.data; });
  ExpectRefused("sinks", [](auto& p) { p.sinks = static_cast<const float*>(p.out.data); });
}

TEST(BadAttention, Scratch) {
  AttentionLayer layer(Valid());
  const innertile_attention_problem problem = layer.Start();
  const GuardedBuffer scratch(4096);
  innertile_job* job = nullptr;
  EXPECT_TRUE(Refused(
      innertile_attention_job_prepare(&problem, scratch.data(), scratch.size(), &job), "bytes"));
  EXPECT_TRUE(Refused(innertile_attention_job_prepare(&problem, problem.out.data, SIZE_MAX, &job),
                      "scratch"));
  EXPECT_EQ(job, nullptr);
  EXPECT_TRUE(layer.IsUntouched());
}

}  // namespace
}  // namespace innertile::test
