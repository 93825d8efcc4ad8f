// Plans for every target, with the caches of CPUs other than this one.
#include <gtest/gtest.h>

#include <array>
#include <map>
#include <set>

#include "plan/catalogue.h"
#include "plan/describe.h"
#include "plan/plan.h"
#include "support/random.h"

namespace innertile {
namespace {

using enum Element;

Problem RandomProblem(test::Random& random) {
  constexpr std::array kInputs = {kF32, kF64, kF16, kBF16, kI16, kI8, kU8};
  const auto size = [&] { return random.Between(1, int64_t{1} << random.Between(0, 16)); };
  const auto view = [&](Element type, int64_t rows, int64_t columns) {
    return std::array{View{type, columns, 1}, View{type, 1, rows},
                      View{type, 2 * columns, 2}}[random.Between(0, 2)];
  };
  const Element a = kInputs[random.Between(0, kInputs.size() - 1)];
  Problem problem = {.m = size(), .n = size(), .k = size()};
  problem.a = view(a, problem.m, problem.k);
  problem.b = view(a == kU8 ? kI8 : a, problem.k, problem.n);
  problem.c = view(Accumulator(a), problem.m, problem.n);
  return problem;
}

TEST(Planner, KeepsToTheCatalogueAndToItsBoundsOnScratch) {
  std::map<Features, std::set<uint64_t>> catalogues;
  for (int seed = 0; seed < 20000; ++seed) {
    test::Random random(seed);
    const Target& target = Targets()[seed % Targets().size()];
    std::set<uint64_t>& catalogue = catalogues[target.features];
    if (catalogue.empty()) {
      for (const KernelKey& key : CatalogueKeys(target.features)) catalogue.insert(Code(key));
    }
    Problem problem = RandomProblem(random);
    WeightsLayout weights = DenseWeightsLayout(target, problem.b.type, problem.k, problem.n);
    if (seed % 3 == 0) problem.weights = &weights;
    if (seed % 3 == 0 && Accumulator(problem.a.type) == kF32 && random.Between(0, 1) == 0) {
      const BlockFormat& format = BlockFormats()[random.Between(0, std::ssize(BlockFormats()) - 1)];
      problem.k = RoundUp(problem.k, format.values);
      weights = BlockWeightsLayout(target, format, problem.k, problem.n);
    }
    if (seed % 6 == 0) {
      const int64_t unit = weights.AsSource().UnitStride();
      const bool by_rows = weights.format == nullptr && random.Between(0, 1) == 0;
      weights = InPlace(weights, target, by_rows ? problem.n * unit : unit,
                        by_rows ? unit : 2 * problem.k * unit);
    }
    const Plan plan = MakePlan(problem, target, 8);
    SCOPED_TRACE(DescribeInLine(plan, target));
    ASSERT_TRUE(catalogue.contains(Code(TileKey(plan.tiling))));
    for (const Operand& operand : {plan.tiling.lhs, EdgeOperand(plan.tiling)}) {
      ASSERT_TRUE(!operand.IsStaged() ||
                  catalogue.contains(Code(StagingKeyOf(operand, plan.tiling.intrinsic->needs))));
    }
    ASSERT_LE(plan.scratch.thread_bytes, MostThreadScratch(target));
    ASSERT_LE(plan.scratch.shared_bytes, MostSharedScratch(problem, 8));
    Problem taller = problem;
    taller.m *= 2;
    ASSERT_LE(MostSharedScratch(problem, 8), MostSharedScratch(taller, 8));
  }
}

TEST(Planner, KeepsComplexProductsAndTrianglesToTheSameBounds) {
  for (int seed = 0; seed < 4000; ++seed) {
    test::Random random(seed);
    const Target& target = Targets()[seed % Targets().size()];
    Problem problem = RandomProblem(random);
    const Element type = std::array{kC64, kC128, kF32, kF64}[random.Between(0, 3)];
    problem.a.type = problem.b.type = problem.c.type = type;
    if (!IsComplex(type) || random.Between(0, 1) == 0) {
      problem.m = problem.n;
      problem.triangle = random.Between(0, 1) == 0 ? Triangle::kLower : Triangle::kUpper;
    }
    const Plan plan = MakePlan(problem, target, 8);
    SCOPED_TRACE(DescribeInLine(plan, target));
    ASSERT_LE(plan.scratch.thread_bytes, MostThreadScratch(target));
    ASSERT_LE(plan.scratch.shared_bytes, MostSharedScratch(problem, 8));
  }
}

TEST(Planner, GivesEqualRangesOfUnitsEqualSharesOfATriangle) {
  for (const Triangle triangle : {Triangle::kLower, Triangle::kUpper}) {
    const View matrix = {kC64, 1000, 1};
    const Plan plan = MakePlan({.m = 1000,
                                .n = 1000,
                                .k = 900,
                                .a = matrix,
                                .b = matrix,
                                .c = matrix,
                                .triangle = triangle},
                               *FindTarget("znver5"), 4);
    const int64_t units = plan.distribution.multiplying.units;
    for (int64_t tenth = 0; tenth < 10; ++tenth) {
      int64_t wanted = 0;
      ForEachPortion(plan.tiling, plan.blocking, plan.distribution,
                     {units * tenth / 10, units * (tenth + 1) / 10}, [&](const Portion& portion) {
                       for (int64_t row = portion.rows.begin; row < portion.rows.end; ++row) {
                         const int64_t below =
                             std::clamp(2 * row, portion.columns.begin, portion.columns.end);
                         wanted += triangle == Triangle::kLower ? below - portion.columns.begin
                                                                : portion.columns.end - below;
                       }
                     });
      EXPECT_NEAR(wanted, 100'000, 3000) << tenth;
    }
  }
}

TEST(Planner, ScratchDoesNotGrowWithTheProblem) {
  for (const Target& target : Targets()) {
    const auto scratch = [&](int64_t size) {
      const View matrix = {kF16, size, 1};
      const Plan plan = MakePlan(
          {.m = size, .n = size, .k = size, .a = matrix, .b = matrix, .c = matrix}, target, 16);
      return 16 * plan.scratch.thread_bytes + plan.scratch.shared_bytes;
    };
    // The operands grow 256 times. Blocks are cut evenly, so their size varies a little.
    EXPECT_GT(scratch(1 << 14), 0) << target.name;
    EXPECT_LT(scratch(1 << 18), scratch(1 << 14) * 3 / 2) << target.name;
  }
}

TEST(Planner, OneRowOfSignedBytesGetsOneRowOfVpdpbusd) {
  const Problem problem = {
      .m = 1, .n = 4096, .k = 4096, .a = {kI8, 4096, 1}, .b = {kI8, 4096, 1}, .c = {kI32, 4096, 1}};
  const Description plan = Describe(MakePlan(problem, *FindTarget("znver5"), 2));
  EXPECT_EQ(plan.intrinsic, "avx512vnni_1x16x4_i32_i8u8");
  EXPECT_TRUE(plan.tile.starts_with("1x")) << plan.tile;
}

std::string IntrinsicFor(const char* target, Element a, Element b, int64_t m, int64_t n,
                         int64_t k) {
  const Problem problem = {
      .m = m, .n = n, .k = k, .a = {a, k, 1}, .b = {b, n, 1}, .c = {Accumulator(a), n, 1}};
  return Describe(MakePlan(problem, *FindTarget(target), 2)).intrinsic;
}

TEST(Planner, AmxTakesLargeProductsAndLeavesTinyOnes) {
  EXPECT_EQ(IntrinsicFor("sapphirerapids", kBF16, kBF16, 512, 512, 512), "amx_16x16x32_f32_bf16");
  EXPECT_EQ(IntrinsicFor("sapphirerapids", kU8, kI8, 512, 512, 512), "amx_16x16x64_i32_u8i8");
  EXPECT_EQ(IntrinsicFor("graniterapids", kF16, kF16, 512, 512, 512), "amx_16x16x32_f32_f16");
  EXPECT_EQ(IntrinsicFor("sapphirerapids", kF16, kF16, 512, 512, 512), "avx512_1x16x1_f32_f32");
  EXPECT_TRUE(IntrinsicFor("sapphirerapids", kI8, kI8, 8, 16, 16).starts_with("avx512vnni"));
  EXPECT_TRUE(FastestFlatIntrinsic(kAmxFp16, kF16, kF16)->IsFlat());
}

TEST(Planner, WidensBf16WhereItsDotInstructionIsSlow) {
  EXPECT_EQ(IntrinsicFor("sapphirerapids-noamx", kBF16, kBF16, 512, 512, 512),
            "avx512_1x16x1_f32_f32");
  EXPECT_EQ(IntrinsicFor("znver4", kBF16, kBF16, 512, 512, 512), "avx512bf16_1x16x2_f32_bf16");
  EXPECT_EQ(IntrinsicFor("apple-m2", kBF16, kBF16, 512, 512, 512), "neon_1x4x1_f32_f32");
  const auto packed = [](const char* target) {
    return Name(*DenseWeightsLayout(*FindTarget(target), kBF16, 512, 512).intrinsic);
  };
  EXPECT_EQ(packed("sapphirerapids-noamx"), "avx512_1x16x1_f32_f32");
  EXPECT_EQ(packed("apple-m2"), "neon_1x4x1_f32_f32");
  EXPECT_EQ(packed("neoverse-v1"), "bf16_2x4x4_f32_bf16");
}

TEST(Schedule, ChunksCoverEachUnitOnce) {
  for (int seed = 0; seed < 5000; ++seed) {
    test::Random random(seed);
    const int64_t line = random.Between(1, 200);
    const Workload work = {line * random.Between(1, 40), line,
                           static_cast<double>(1 << random.Between(0, 24)), 500};
    const Schedule schedule(work, static_cast<int>(random.Between(1, 128)));
    int64_t next = 0;
    for (int chunk = 0; chunk < schedule.Chunks(); ++chunk) {
      const Range units = schedule.Chunk(chunk);
      ASSERT_EQ(units.begin, next) << seed;
      ASSERT_GT(units.end, next) << seed;
      next = units.end;
    }
    ASSERT_EQ(next, work.units) << seed;
  }
}

TEST(Schedule, ChunksShrinkTowardTheEnd) {
  const Schedule schedule(
      {.units = 4096, .line_units = 4096, .unit_cycles = 1e5, .chunk_cycles = 500}, 2);
  // A core at half the speed of the other must end its first chunk in time.
  EXPECT_LE(schedule.Chunk(0).Size(), 4096 / 3);
  for (int chunk = 1; chunk < schedule.Chunks(); ++chunk) {
    EXPECT_LE(schedule.Chunk(chunk).Size(), schedule.Chunk(chunk - 1).Size() + 1) << chunk;
  }
  EXPECT_LE(schedule.Chunk(schedule.Chunks() - 1).Size(), schedule.Chunk(0).Size() / 8);
}

}  // namespace
}  // namespace innertile
