// Every plan that the planner weighs must be right, since another CPU's costs may choose any.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <functional>
#include <memory>
#include <set>

#include "api/checked_problem.h"
#include "api/library.h"
#include "model/public_types.h"
#include "plan/describe.h"
#include "quantized/layer.h"
#include "support/complex_product.h"
#include "support/dequantize.h"
#include "support/product.h"

namespace innertile::test {
namespace {

// Runs each plan on guarded scratch, and then calls `check`. Gives the ways in which they read B.
std::set<std::string> ForEachPlan(const std::function<innertile_problem()>& start,
                                  const std::function<void()>& check, bool only_matrix = false) {
  const auto checked = std::make_unique<CheckedProblem>();
  CheckProblem(start(), *checked);
  PreparedProblem& prepared = checked->prepared;
  // With a small L2, problems that the oracle can afford are streamed and cut into blocks.
  Target target = *prepared.target;
  target.caches.l2 = 32 * kKiB;
  std::set<std::string> ways;
  int turn = 0;
  ForEachCandidate(prepared.problem, target, [&](const Candidate& candidate) {
    if (only_matrix && candidate.tiling.intrinsic->matrix == nullptr) return;
    const Plan plan = CompletePlan(candidate, ++turn % 2 == 0 ? 1 : 16);
    SCOPED_TRACE(DescribeInLine(plan, target));
    ways.insert(Describe(plan).b);
    const innertile_problem problem = start();
    UsePlan(prepared, plan, TheLibrary().kernels,
            {{problem.alpha, problem.alpha_imaginary}, {problem.beta, problem.beta_imaginary}});
    const GuardedBuffer scratch(ProductJob::ScratchBytes(prepared, prepared.threads));
    ProductJob job(prepared, CheckCall(*checked, problem, nullptr), prepared.threads,
                   scratch.data(), TheLibrary().reporter);
    for (int chunk = 0; chunk < job.Chunks(); ++chunk) job.Run(chunk, chunk % prepared.threads);
    check();
  });
  return ways;
}

using EveryPlan = TypesTest;
INSTANTIATE_TEST_SUITE_P(, EveryPlan, testing::ValuesIn(KernelTypes()),
                         testing::PrintToStringParamName());

TEST_P(EveryPlan, IsRight) {
  std::set<std::string> ways;
  int turn = 0;
  for (const Shape& shape : {Shape{1, 200, 260}, Shape{3, 135, 1100}, Shape{29, 70, 536},
                             Shape{70, 3, 523}, Shape{13, 17, 9}}) {
    // Each transpose of A and B, and then B packed and in place.
    for (int variant = 0; variant < 7 && !HasFailure(); ++variant) {
      Case spec = {
          .types = GetParam(), .shape = shape, .packed = variant >= 4, .in_place = variant >= 5};
      spec = WithTransposes(spec, variant == 6 ? 2 : variant % 4);
      if (++turn % 3 == 0) spec = WithEpilogue(spec);
      Product product(turn % 5 == 0 ? WithMatrices(spec) : spec);
      // The values are exact, so the oracle need only judge the first result.
      Bytes right;
      ways.merge(ForEachPlan([&] { return product.Start(); },
                             [&] {
                               if (product.c.Bits() == right && product.c.GapsAreIntact()) return;
                               EXPECT_TRUE(product.IsRight());
                               right = product.c.Bits();
                             }));
    }
  }
  for (const char* way : {"packed", "packed,streamed", "in-place", "dot-products", "prepacked"}) {
    EXPECT_TRUE(ways.contains(way)) << way;
  }
}

TEST(EveryComplexOrTriangularPlan, IsRight) {
  constexpr auto kShapes = std::to_array<Shape>({{1, 150, 90},
                                                 {70, 3, 130},
                                                 {2, 2, 9000},
                                                 {2, 2, 3},
                                                 {21, 50, 300},
                                                 {53, 53, 40},
                                                 {19, 19, 1200},
                                                 {96, 96, 9}});
  std::set<std::string> ways;
  for (uint64_t seed = 0; seed < 8 * kShapes.size() && !HasFailure(); ++seed) {
    Choices choose(seed);
    const auto [m, n, k] = kShapes[seed % kShapes.size()];
    ComplexCase spec = AnyComplexCase(choose, m, n, k);
    if (spec.alpha == 0.0) spec.alpha = 1;
    ComplexProduct product(spec);
    const auto start = [&] {
      product.Restart();
      return product.Problem(1);
    };
    // The values are exact, so the oracle need only judge a result that it has not seen.
    Bytes right;
    ways.merge(ForEachPlan(start, [&] {
      if (product.Result() == right) return;
      right = product.Result();
      EXPECT_TRUE(product.Check()) << "seed " << seed;
    }));
  }
  for (const char* way :
       {"packed", "packed,shared", "in-place", "in-place,streamed", "dot-products,streamed"}) {
    EXPECT_TRUE(ways.contains(way)) << way;
  }
}

// A matrix unit loses to vectors on the small products that sweep the other kernels' edges.
TEST(EveryMatrixPlan, StaysWithinItsOperandsAtEveryEdge) {
  const Features features = TheLibrary().CheckedTarget().features;
  int swept = 0;
  for (const Types& types : KernelTypes()) {
    if (FastestIntrinsic(features, ElementOf(types.a), ElementOf(types.b))->matrix == nullptr)
      continue;
    ++swept;
    // Up to two tiles and one each way, and two instructions and one in depth.
    for (int64_t i = 0; i < 130 && !HasFailure(); ++i) {
      Case spec = {
          .types = types, .shape = {1 + (i % 65), 1 + (i * 7 % 66), 1 + i}, .packed = i % 5 == 4};
      spec = WithEdge(WithTransposes(spec, static_cast<int>(i % 3 == 0 ? i % 8 : 0)),
                      i % 7 == 0 ? Edge::kStart : Edge::kEnd);
      Product product(i % 4 == 1 ? WithEpilogue(spec) : spec);
      const auto ways = ForEachPlan([&] { return product.Start(); },
                                    [&] { EXPECT_TRUE(product.IsRight()); }, /*only_matrix=*/true);
      EXPECT_TRUE(spec.packed || !ways.empty()) << spec;
    }
  }
  if (swept == 0) GTEST_SKIP() << "this target has no matrix unit";
}

// Each block of these activations has 127 in it and only whole numbers, so quantizing loses
// nothing.
void ExpectDequantizedProduct(const Format& format, const Layer& layer, const Tensor& a,
                              const Tensor& c, const Shape& shape) {
  const std::vector<double> weights =
      Dequantize(format.type, layer.source.data(), shape.n * shape.k);
  const std::vector<double> rows = a.Values();
  for (int64_t i = 0; i < shape.m; ++i) {
    for (int64_t j = 0; j < shape.n; ++j) {
      double sum = 0;
      double magnitude = 0;
      for (int64_t p = 0; p < shape.k; ++p) {
        const double term = rows[(i * shape.k) + p] * weights[(j * shape.k) + p];
        sum += term;
        magnitude += std::abs(term);
      }
      ASSERT_NEAR(c.At(i, j), sum, 1e-5 * magnitude) << i << ", " << j;
    }
  }
}

using EveryQuantizedPlan = FormatTest;
INSTANTIATE_TEST_SUITE_P(, EveryQuantizedPlan, testing::ValuesIn(QuantizedFormats()),
                         testing::PrintToStringParamName());

// The Python tests hold the winner to the gguf package's values, for the other formats too.
TEST_P(EveryQuantizedPlan, HasTheWinnersBits) {
  for (const Shape& shape : {Shape{1, 72, 512}, Shape{4, 11, 4352}, Shape{11, 67, 512}}) {
    Layer layer(GetParam(), shape.k, shape.n);
    Tensor a(INNERTILE_F32, shape.m, shape.k);
    a.Generate([i = 0]() mutable { return ++i % 32 == 0 ? 127 : (i * 37 % 251) - 125; });
    Tensor c(INNERTILE_F32, shape.m, shape.n);
    innertile_problem problem = layer.Times(shape.m, a, c);
    const Bytes expected = FiniteResult(problem, c);
    if (GetParam().block_values == 32) ExpectDequantizedProduct(GetParam(), layer, a, c, shape);
    const PackedWeights in_place = InPlace(layer.Packing());
    for (const innertile_weights* weights :
         std::array<const innertile_weights*, 2>{layer.Packed(), in_place.get()}) {
      problem.weights = weights;
      const auto start = [&] {
        c.Fill(std::nan(""));
        return problem;
      };
      EXPECT_GE(ForEachPlan(start, [&] { EXPECT_TRUE(SameBits(c.Bits(), expected)); }).size(), 2);
    }
  }
}

}  // namespace
}  // namespace innertile::test
