// Attention through innertile.hpp.
#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "attention/layer.h"
#include "innertile/innertile.hpp"

namespace innertile::test {
namespace {

TEST(CppAttention, TakesBlocksAndRunsAsAJob) {
  AttentionLayer layer({.batches = 2,
                        .heads = 4,
                        .queries = 3,
                        .keys = 50,
                        .kv_heads = 2,
                        .kv_batches = 2,
                        .k = INNERTILE_Q4_0,
                        .causal = true,
                        .scale = 0.1F,
                        .softcap = 2});
  const innertile_attention_problem plain = layer.Start();
  const AttentionProblem problem(
      Heads(static_cast<const float*>(plain.q.data), 2, 4, 3, 32),
      Heads(INNERTILE_Q4_0, static_cast<const std::byte*>(plain.k.data), 2, 2, 50, 32),
      Heads(static_cast<const float*>(plain.v.data), 2, 2, 50, 32),
      Heads(static_cast<float*>(plain.out.data), 2, 4, 3, 32),
      {.causal = true, .scale = 0.1F, .softcap = 2});
  std::vector<std::byte> scratch(Job::ScratchSize(problem));
  Job(problem, scratch).Work();
  EXPECT_TRUE(layer.IsRight());
}

// With equal scores, the result is the mean of the visible values and of a sink's zero.
TEST(CppAttention, BroadcastsAMaskOfBools) {
  const std::array<float, 3> zeros = {};
  const std::array<float, 3> values = {3, 100, 9};
  const std::array shows = {true, false, true};
  std::array<float, 2> out = {};
  Attention(Heads(zeros.data(), 1, 1, 2, 1), Heads(zeros.data(), 1, 1, 3, 1),
            Heads(values.data(), 1, 1, 3, 1), Heads(out.data(), 1, 1, 2, 1),
            {.mask = Heads(shows.data(), 1, 1, 1, 3), .sinks = std::span(zeros).first(1)});
  EXPECT_FLOAT_EQ(out[0], 4);
  EXPECT_FLOAT_EQ(out[1], 4);
}

TEST(CppAttention, NamesASizeThatDisagrees) {
  std::array<float, 24> data = {};
  const Heads right(data.data(), 1, 2, 3, 4);
  const auto message = [&](const Heads& k, const Heads& out,
                           const AttentionOptions& options) -> std::string {
    try {
      Attention(right, k, right, out, options);
    } catch (const Error& error) {
      return error.what();
    }
    return "no error";
  };
  EXPECT_EQ(message(Heads(data.data(), 1, 2, 3, 2), right, {}), "k.columns is 2 but must be 4");
  EXPECT_EQ(message(right, right, {.mask = right}), "mask.columns is 4 but must be 3");
  EXPECT_EQ(message(right, right, {.alibi = data}), "alibi.size() is 24 but must be 2");
  EXPECT_EQ(message(right, Heads(std::as_const(data).data(), 1, 2, 3, 4), {}),
            "out must be writable");
}

}  // namespace
}  // namespace innertile::test
