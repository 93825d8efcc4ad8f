// Complex products and triangles, through the C interface.
#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "support/complex_product.h"
#include "support/process.h"
#include "support/ways.h"

namespace innertile::test {
namespace {

testing::AssertionResult Verify(const ComplexCase& spec, int threads = 2, Way way = Way::kMatmul) {
  ComplexProduct product(spec);
  const innertile_problem problem = product.Problem(threads);
  testing::AssertionResult result = Succeeded(Multiply(problem, way));
  if (result) result = product.Check();
  return result << " for " << innertile_type_name(spec.type) << " " << spec.m << "x" << spec.n
                << "x" << spec.k << " by " << way;
}

TEST(ComplexAndTriangles, AnySmallProductInEveryWay) {
  for (uint64_t seed = 0; seed < 1500; ++seed) {
    Choices choose(seed);
    const auto size = [&] { return choose.Between(0, choose.OneOf(std::array{5, 20, 75})); };
    const int64_t m = size();
    const int64_t n = choose.OneIn(2) ? m : size();
    ComplexCase spec = AnyComplexCase(choose, m, n, size());
    spec.batches = choose.OneIn(5) ? 3 : 1;
    ASSERT_TRUE(Verify(spec, 2, choose.OneOf(kWays))) << ", seed " << seed;
  }
}

constexpr auto kLargeShapes = std::to_array<std::array<int64_t, 3>>({{1, 2100, 150},
                                                                     {2100, 1, 150},
                                                                     {3, 70, 4200},
                                                                     {70, 4, 4200},
                                                                     {1, 1, 70000},
                                                                     {9, 9, 30000},
                                                                     {60, 60, 1700},
                                                                     {421, 421, 20},
                                                                     {7, 1100, 300},
                                                                     {1500, 11, 270}});

TEST(ComplexAndTriangles, AcrossCacheBlocksAndSplits) {
  for (uint64_t seed = 0; seed < 8 * kLargeShapes.size(); ++seed) {
    Choices choose(seed);
    const auto [m, n, k] = kLargeShapes[seed % kLargeShapes.size()];
    const ComplexCase spec = AnyComplexCase(choose, m, n, k);
    ASSERT_TRUE(Verify(spec, static_cast<int>(choose.Between(1, 9)), choose.OneOf(kWays)))
        << ", seed " << seed;
  }
}

TEST(ComplexAndTriangles, FractionsAreWithinTheBoundAndTheSameOnAnyThreads) {
  for (uint64_t seed = 0; seed < 3 * kLargeShapes.size(); ++seed) {
    Choices choose(seed);
    const auto [m, n, k] = kLargeShapes[seed % kLargeShapes.size()];
    ComplexCase spec = AnyComplexCase(choose, m, n, k);
    spec.fractions = true;
    // Other factors round, and so would show a sum that took another way to C.
    const bool is_plain = seed < kLargeShapes.size();
    spec.alpha = is_plain ? 1 : spec.alpha * 0.3 + 0.1;
    spec.beta = is_plain ? 0 : spec.beta * 0.3 + 0.1;
    ComplexProduct alone(spec);
    ASSERT_TRUE(Succeeded(Multiply(alone.Problem(1))));
    for (const int threads : {2, 7}) {
      const ComplexProduct shared(spec);
      ASSERT_TRUE(Succeeded(Multiply(shared.Problem(threads), Way::kJobAtOnce)));
      EXPECT_TRUE(shared.Result() == alone.Result()) << threads << " threads, seed " << seed;
    }
    EXPECT_TRUE(!is_plain || alone.Check()) << ", seed " << seed;
  }
}

TEST(ComplexAndTriangles, AStackOf128KiBIsEnough) {
  if (IsSanitized()) GTEST_SKIP() << "sanitizers enlarge stack frames";
  OnAStackOf(size_t{128} * 1024, [] {
    for (const int64_t size : {2, 20, 90}) {
      EXPECT_TRUE(Verify({.m = size, .n = size, .k = size, .triangle = INNERTILE_LOWER}));
    }
  });
}

void ExpectRefused(std::string_view word, const ComplexCase& spec,
                   const std::function<void(innertile_problem&)>& spoil = {}) {
  const ComplexProduct product(spec);
  const std::vector<std::byte> before = product.Result();
  innertile_problem problem = product.Problem(1);
  if (spoil) spoil(problem);
  EXPECT_TRUE(Refused(Multiply(problem), word));
  EXPECT_TRUE(product.Result() == before) << word;
}

TEST(ComplexAndTriangles, WhatHasNoMeaningIsRefused) {
  const std::array<float, 5> bias = {};
  ExpectRefused("triangle", {.triangle = 3});
  ExpectRefused("triangle", {.n = 6, .triangle = INNERTILE_UPPER});
  ExpectRefused("real_diagonal", {.real_diagonal = true});
  ExpectRefused("alpha_imaginary", {.type = INNERTILE_F32, .alpha = {1, 1}});
  ExpectRefused("beta_imaginary",
                {.beta = {0, 1}, .triangle = INNERTILE_LOWER, .real_diagonal = true});
  ExpectRefused("bias", {}, [&](auto& p) { p.bias = bias.data(); });
  ExpectRefused("residual", {}, [](auto& p) { p.residual = p.a; });
  ExpectRefused("activation", {.type = INNERTILE_F32, .triangle = INNERTILE_LOWER},
                [](auto& p) { p.activation = INNERTILE_ACTIVATION_RELU; });
  ExpectRefused("triangle", {.type = INNERTILE_F32, .triangle = INNERTILE_LOWER},
                [](auto& p) { p.b.type = INNERTILE_F16; });
  ExpectRefused("b.type", {}, [](auto& p) { p.b.type = INNERTILE_F32; });
  ExpectRefused("c.type", {}, [](auto& p) { p.c.type = INNERTILE_F32; });
}

}  // namespace
}  // namespace innertile::test
