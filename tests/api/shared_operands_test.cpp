// Many threads pack plain operands once, together. That must not show in the result.
#include <gtest/gtest.h>

#include <cstdint>
#include <set>
#include <string>

#include "support/guarded_buffer.h"
#include "support/product.h"

namespace innertile::test {
namespace {

std::string Explain(const innertile_problem& problem) {
  const char* text = "";
  EXPECT_TRUE(Succeeded(innertile_explain(&problem, &text)));
  return text;
}

size_t JobSize(const innertile_problem& problem) {
  size_t bytes = 0;
  EXPECT_TRUE(Succeeded(innertile_job_size(&problem, &bytes)));
  return bytes;
}

// For planning alone: nothing is read.
innertile_problem F32Problem(const Reservation& space, Shape shape, int32_t threads) {
  innertile_problem problem = innertile_problem_init();
  problem.m = shape.m;
  problem.n = shape.n;
  problem.k = shape.k;
  problem.a = {space.data(), INNERTILE_F32, shape.k, 1};
  problem.b = {space.data(), INNERTILE_F32, shape.n, 1};
  problem.c = {space.data() + (int64_t{1} << 29), INNERTILE_F32, shape.n, 1};
  problem.threads = threads;
  return problem;
}

// Adds to `seen` the words of each plan that shares.
void ExpectSameBitsAsOneThread(Case spec, std::set<std::string>& seen) {
  spec.values = Values::kRandom;
  spec.threads = 1;
  Product product(spec);
  const Bytes alone = product.ResultBits();
  for (const auto& [threads, way] : {std::pair{8, Way::kJobAtOnce}, {64, Way::kParallelFor}}) {
    product.spec.threads = threads;
    product.spec.way = way;
    const std::string plan = Explain(product.Start());
    if (plan.find("shared") == std::string::npos) continue;
    for (const char* words :
         {"a=packed,shared", "b=packed,shared", "shared b=packed,shared", "k_splits"}) {
      if (plan.find(words) != std::string::npos) seen.insert(words);
    }
    ASSERT_TRUE(SameBits(product.ResultBits(), alone)) << product.spec << "\n" << plan;
  }
}

TEST(SharedOperands, KeepTheBitsOfOneThread) {
  std::set<std::string> seen;
  int turn = 0;
  for (const Types& types : KernelTypes()) {
    for (const Shape& shape : {Shape{203, 77, 1101}, Shape{45, 37, 6007}}) {
      // Periods with no common factor vary the layout, the guarded edge and the epilogue.
      Case spec = WithTransposes({.types = types, .shape = shape}, ++turn % 7);
      spec = WithEdge(spec, turn % 3 == 0 ? Edge::kStart : Edge::kEnd);
      ExpectSameBitsAsOneThread(turn % 5 < 2 ? WithEpilogue(spec) : spec, seen);
    }
  }
  for (const char* words :
       {"a=packed,shared", "b=packed,shared", "shared b=packed,shared", "k_splits"}) {
    EXPECT_TRUE(seen.contains(words)) << words;
  }
}

TEST(SharedOperands, AreWithinABoundThatGrowsWithTheThreads) {
  const Reservation space(int64_t{1} << 30);
  const auto shares = [&](int64_t size, int32_t threads) {
    return Explain(F32Problem(space, {size, size, size}, threads)).find("shared") !=
           std::string::npos;
  };
  EXPECT_FALSE(shares(4096, 2));
  EXPECT_TRUE(shares(4096, 64));
  EXPECT_FALSE(shares(8192, 64));
  const auto growth = [&](int32_t threads) {
    return JobSize(F32Problem(space, {8192, 8192, 8192}, threads)) -
           JobSize(F32Problem(space, {8, 8, 8}, threads));
  };
  EXPECT_LE(growth(2), 4 << 20);
  EXPECT_LE(growth(64), 96 << 20);
}

}  // namespace
}  // namespace innertile::test
