// The causal convolution: its values, and then its contracts.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "rows/layers.h"

namespace innertile::test {
namespace {

std::vector<uint64_t> BitsOf(ConvolutionLayer& layer) {
  EXPECT_TRUE(Succeeded(Convolve(layer.Start())));
  return layer.ResultBits();
}

TEST(Convolution, EveryNumberOfTaps) {
  for (int64_t taps = 1; taps <= 16; ++taps) {
    for (const int64_t tokens : {1, 3, 8, 19}) {
      const Edge edge = tokens % 3 == 1 ? Edge::kEnd : Edge::kStart;
      EXPECT_TRUE(ConvolutionLayer({.tokens = tokens, .channels = 19, .taps = taps, .edge = edge})
                      .RunsRight());
    }
  }
}

TEST(Convolution, ChannelsAcrossVectorsAndBlocks) {
  for (const int64_t channels : {1, 3, 8, 16, 31, 32, 65, 512, 1061}) {
    for (const int64_t taps : {2, 5})
      EXPECT_TRUE(ConvolutionLayer({.tokens = 9, .channels = channels, .taps = taps}).RunsRight());
  }
}

TEST(Convolution, EveryTypeAndLayout) {
  for (size_t i = 0; i < 96; ++i) {
    EXPECT_TRUE(ConvolutionLayer({.batches = 2,
                                  .channels = 21,
                                  .taps = i < 48 ? 4 : 9,
                                  .x = kFloatTypes[i % 3],
                                  .w = kFloatTypes[(i + i / 3) % 3],
                                  .out = kFloatTypes[(i + i / 12) % 3],
                                  .order = kOrders[i / 3 % 4],
                                  .state_order = kOrders[i / 12 % 4],
                                  .edge = i % 2 == 0 ? Edge::kEnd : Edge::kStart})
                    .RunsRight())
        << "case " << i;
  }
}

TEST(Convolution, EveryActivationWithAndWithoutBias) {
  for (innertile_activation each = 0; each <= INNERTILE_ACTIVATION_SILU; ++each) {
    for (const innertile_type out : {INNERTILE_F32, INNERTILE_F16}) {
      for (const bool has_bias : {false, true}) {
        EXPECT_TRUE(
            ConvolutionLayer({.out = out, .has_bias = has_bias, .activation = each}).RunsRight());
      }
    }
  }
}

TEST(Convolution, WithAndWithoutEachState) {
  for (const int64_t tokens : {0, 1, 11}) {
    for (int options = 0; options < 8; ++options) {
      ConvolutionLayer layer({.batches = 2,
                              .tokens = tokens,
                              .taps = (options & 1) != 0 ? 4 : 1,
                              .has_state = (options & 2) != 0,
                              .has_initial_state = (options & 4) != 0});
      const std::vector<uint64_t> before = layer.initial.Bits();
      EXPECT_TRUE(layer.RunsRight()) << "options " << options;
      EXPECT_TRUE(layer.initial.Bits() == before);
    }
  }
}

TEST(Convolution, OverwritesX) {
  for (const innertile_type type : kFloatTypes) {
    for (const Order order : kOrders) {
      EXPECT_TRUE(
          ConvolutionLayer({.tokens = 19, .x = type, .out = type, .order = order, .out_is_x = true})
              .RunsRight());
    }
  }
}

TEST(Convolution, KeepsNanToItsChannelAndTaps) {
  ConvolutionLayer layer({.batches = 2});
  layer.x.Set({0, 0, 2}, 5, NAN);
  layer.initial.Set({1, 0, 36}, 0, NAN);
  EXPECT_TRUE(layer.RunsRight());
  EXPECT_TRUE(std::isnan(layer.out.Row({0, 0, 5})[5]));
  EXPECT_FALSE(std::isnan(layer.out.Row({0, 0, 6})[5]));
}

TEST(ConvolutionBits, DependOnNoThreads) {
  ConvolutionLayer layer({.batches = 2, .tokens = 60, .channels = 700});
  const std::vector<uint64_t> expected = BitsOf(layer);
  for (const int32_t threads : {2, 5}) {
    for (const Way way : {Way::kMatmul, Way::kParallelFor, Way::kJobAtOnce, Way::kJobInTurn}) {
      innertile_causal_conv_problem problem = layer.Start();
      problem.threads = threads;
      ASSERT_FALSE(PlanOf(problem).ends_with("threads=1")) << PlanOf(problem);
      ASSERT_TRUE(Succeeded(Convolve(problem, way)));
      EXPECT_TRUE(layer.ResultBits() == expected) << threads << " threads by " << way;
    }
  }
}

TEST(ConvolutionBits, DependOnNoLayout) {
  ConvolutionLayer plain({.channels = 70});
  const std::vector<uint64_t> expected = BitsOf(plain);
  for (const Order order : kOrders) {
    ConvolutionLayer layer({.channels = 70, .order = order, .state_order = order});
    EXPECT_TRUE(BitsOf(layer) == expected);
  }
}

TEST(ConvolutionBits, DependOnNoBatchOrCuttingOfTokens) {
  for (const int64_t taps : {1, 4, 16}) {
    ConvolutionLayer layer({.batches = 2, .tokens = 27, .taps = taps});
    const std::vector<uint64_t> expected = BitsOf(layer);
    for (const int64_t cut : {1, 2, 9}) {
      const innertile_causal_conv_problem whole = layer.Start();
      for (int64_t batch = 0; batch < 2; ++batch) {
        for (int64_t done = 0; done < whole.tokens; done += cut) {
          innertile_causal_conv_problem part = whole;
          part.batches = 1;
          part.tokens = std::min(cut, whole.tokens - done);
          Skip(part.x, {batch, 0, done});
          Skip(part.out, {batch, 0, done});
          Skip(part.state, {batch, 0, 0});
          ASSERT_TRUE(Succeeded(Convolve(part)));
        }
      }
      EXPECT_TRUE(layer.ResultBits() == expected) << taps << " taps, by " << cut;
    }
  }
}

TEST(ConvolutionScratch, DoesNotGrowWithTokens) {
  ConvolutionLayer layer({.threads = 3});
  innertile_causal_conv_problem problem = layer.Start();
  const auto size_for = [&](int64_t tokens) {
    problem.tokens = tokens;
    size_t bytes = 0;
    EXPECT_TRUE(Succeeded(innertile_causal_conv_job_size(&problem, &bytes)));
    return bytes;
  };
  EXPECT_EQ(size_for(1), size_for(1 << 30));
}

}  // namespace
}  // namespace innertile::test
