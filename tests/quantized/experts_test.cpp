// A mixture of experts gives the bits of one plain product for each token and slot.
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "quantized/mixture.h"
#include "support/product.h"

namespace innertile::test {
namespace {

TEST(EveryFormat, HasExperts) {
  for (const Format& format : QuantizedFormats()) {
    SCOPED_TRACE(format);
    Mixture(format, {.tokens = 21}).ExpectPlainBitsEveryWay();
  }
}

using Experts = FormatTest;
INSTANTIATE_TEST_SUITE_P(, Experts,
                         testing::Values(kQ4K, kMxfp4, kScaledI8, kF32, kF16, kBf16, kF8),
                         testing::PrintToStringParamName());

TEST_P(Experts, AnyNumberOfTokensAndSlots) {
  for (const int64_t tokens : {0, 1, 2, 40}) {
    for (const int64_t a_slots : {1, 2, 4}) {
      Mixture(GetParam(), {.tokens = tokens, .used = 4, .a_slots = a_slots, .experts = 6})
          .ExpectPlainBitsEveryWay();
    }
  }
}

// Multiplying and adding round once each, so the plain result tells the exact one.
TEST_P(Experts, TakeAGateAndAResidualWithOrWithoutRouting) {
  for (const int64_t used : {1, 3}) {
    const Sizes sizes = {.tokens = 30, .used = used, .experts = used == 1 ? 1 : 4, .k = 4352};
    Mixture mixture(GetParam(), sizes);
    innertile_problem& problem = mixture.problem;
    if (used == 1) problem.routing = nullptr;
    mixture.OneAtATime();
    const int64_t rows = sizes.tokens * used;
    const Tensor gate =
        RandomTensor(INNERTILE_F32, rows, sizes.n, {.column_sign = used == 1 ? 1 : 0});
    const Tensor residual = RandomTensor(INNERTILE_F32, rows, sizes.n, {.gap = 3}, 2);
    Tensor expected(INNERTILE_F32, rows, sizes.n);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < sizes.n; ++column) {
        const auto gated = static_cast<float>(mixture.c.At(row, column) * gate.At(row, column));
        expected.Set(row, column, gated + static_cast<float>(residual.At(row, column)));
      }
    }
    problem.gate = gate.Input();
    problem.residual = residual.Input();
    mixture.routing.gate_slot_stride = problem.gate.row_stride;
    mixture.routing.residual_slot_stride = problem.residual.row_stride;
    problem.gate.row_stride *= used;
    problem.residual.row_stride *= used;
    for (const Way way : kWays) EXPECT_TRUE(mixture.Gives(expected.Bits(), way));
  }
}

TEST_P(Experts, LongRowsAndWideLayers) {
  Mixture(GetParam(), {.n = 1100, .k = 256}).ExpectPlainBitsEveryWay();
  Mixture(GetParam(), {.n = 35, .k = 4352}).ExpectPlainBitsEveryWay();
  Mixture(GetParam(), {.tokens = 2, .n = 3, .k = 32768}).ExpectPlainBitsEveryWay();
}

TEST_P(Experts, SkewedRouting) {
  Mixture mixture(GetParam(), {.tokens = 200, .experts = 8});
  mixture.ids.Fill(5);
  mixture.ExpectPlainBitsEveryWay();
  mixture.ids.Set(0, 1, 7);
  mixture.ids.Set(199, 0, 0);
  mixture.ExpectPlainBitsEveryWay();
}

TEST_P(Experts, ATokenMayNameOneTwice) {
  Mixture mixture(GetParam(), {.tokens = 2, .a_slots = 2, .experts = 2});
  mixture.ids.Fill(0);
  mixture.ids.Set(1, 1, 1);
  mixture.ExpectPlainBitsEveryWay();
}

// The most padding: nearly every row starts a tile of its own.
TEST_P(Experts, ManyExpertsForFewTokens) {
  Mixture(GetParam(), {.tokens = 1, .used = 8, .experts = 128, .n = 17}).ExpectPlainBitsEveryWay();
  Mixture mixture(GetParam(), {.tokens = 16, .used = 8, .experts = 128, .n = 17});
  int next = 0;
  mixture.ids.Generate([&] { return next++; });
  mixture.ExpectPlainBitsEveryWay();
}

TEST_P(Experts, StridedOperandsAndIds) {
  for (const Layout& layout : {Layout{.gap = 3, .edge = Edge::kStart}, Layout{.transposed = true},
                               Layout{.step = 2, .row_sign = -1}}) {
    SCOPED_TRACE(layout);
    Mixture(GetParam(), {.a_slots = 2, .layout = layout}).ExpectPlainBitsEveryWay();
  }
}

TEST_P(Experts, SharedOrOwnEpilogue) {
  const Tensor scale = RandomTensor(INNERTILE_F32, 4, 37, {.gap = 3}, 2);
  const Tensor bias = RandomTensor(INNERTILE_F32, 4, 37, {.gap = 3}, 3);
  for (const double alpha : {0.01, 0.0}) {
    for (const int64_t stride : {0, 40}) {
      Mixture mixture(GetParam(), {});
      mixture.routing.epilogue_stride = stride;
      mixture.problem.alpha = alpha;
      mixture.problem.beta = 0.7;
      mixture.problem.scale = scale.Input().data;
      mixture.problem.bias = bias.Input().data;
      mixture.problem.activation = INNERTILE_ACTIVATION_SILU;
      mixture.ExpectPlainBitsEveryWay();
    }
  }
}

TEST_P(Experts, ABadIdNamesItsToken) {
  for (const int32_t id : {-1, 4, INT32_MIN}) {
    for (const Way way : kWays) {
      Mixture mixture(GetParam(), {.tokens = 20});
      mixture.ids.Set(17, 1, id);
      EXPECT_TRUE(Refused(Multiply(mixture.problem, way), "token 17")) << "by " << way;
      EXPECT_TRUE(mixture.IsUntouched());
    }
  }
}

TEST_P(Experts, APlanReadsTheIdsAtEachRun) {
  Mixture mixture(GetParam(), {});
  innertile_plan* plan = nullptr;
  ASSERT_TRUE(Succeeded(innertile_plan_create(&mixture.problem, &plan)));
  const auto run = [&] {
    return innertile_plan_run(plan, mixture.problem.a.data, nullptr, mixture.problem.c.data);
  };
  mixture.ids.Fill(3);
  const Bytes expected = FiniteResult(mixture.problem, mixture.c);
  mixture.c.Fill(0);
  EXPECT_TRUE(Succeeded(run()));
  EXPECT_TRUE(SameBits(mixture.c.Bits(), expected));
  mixture.ids.Set(8, 0, 4);
  EXPECT_TRUE(Refused(run(), "token 8"));
  innertile_plan_free(plan);
}

TEST_P(Experts, AJobsSizeServesFewerTokensAndOtherRouting) {
  Mixture mixture(GetParam(), {.tokens = 40, .experts = 16});
  mixture.ids.Fill(0);
  size_t bytes = 0;
  ASSERT_TRUE(Succeeded(innertile_job_size(&mixture.problem, &bytes)));
  const GuardedBuffer scratch(bytes);
  int next = 0;
  mixture.ids.Generate([&] { return next++ % 16; });
  const Bytes expected = FiniteResult(mixture.problem, mixture.c);
  mixture.c.Fill(0);
  for (mixture.problem.m = 1; mixture.problem.m <= 40; ++mixture.problem.m) {
    innertile_job* job = nullptr;
    ASSERT_TRUE(Succeeded(innertile_job_prepare(&mixture.problem, scratch.data(), bytes, &job)));
    innertile_job_work(job);
  }
  EXPECT_TRUE(SameBits(mixture.c.Bits(), expected));
}

TEST(Property, AnyLayerKeepsTheContracts) {
  for (uint64_t seed = 1; seed <= 300; ++seed) {
    Choices choose(seed);
    ASSERT_TRUE(AnyLayerKeepsTheContracts(choose)) << "seed " << seed;
  }
}

TEST(BadRouting, NamesTheField) {
  const auto expect_refused = [](const char* field, const std::function<void(Mixture&)>& spoil) {
    Mixture mixture(kQ4K, {});
    spoil(mixture);
    EXPECT_TRUE(Refused(Multiply(mixture.problem), field));
    EXPECT_TRUE(mixture.IsUntouched()) << field;
  };
  static constexpr int64_t kOne = 1;
  expect_refused("size", [](Mixture& x) { x.routing.size = 0; });
  expect_refused("ids", [](Mixture& x) { x.routing.ids = nullptr; });
  expect_refused("used", [](Mixture& x) { x.routing.used = -1; });
  expect_refused("a_slots", [](Mixture& x) { x.routing.a_slots = 0; });
  expect_refused("c_slot_stride", [](Mixture& x) { x.routing.c_slot_stride = 0; });
  expect_refused("epilogue_stride", [](Mixture& x) {
    x.problem.bias = x.problem.a.data;
    x.routing.epilogue_stride = INT64_MAX / 4;
  });
  expect_refused("bias", [](Mixture& x) {
    // Only the last expert's lies in C.
    x.routing.epilogue_stride = x.problem.n;
    x.problem.bias = static_cast<const float*>(x.problem.c.data) - (3 * x.problem.n);
  });
  expect_refused("weights", [](Mixture& x) {
    x.problem.weights = nullptr;
    x.problem.b = x.problem.a;
  });
  expect_refused("batch_rank", [](Mixture& x) {
    x.problem.batch_rank = 1;
    x.problem.batch_shape = &kOne;
  });
}

}  // namespace
}  // namespace innertile::test
