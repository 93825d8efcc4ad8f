// An output may not share an element with an input, but may lie among its elements.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <vector>

#include "support/product.h"
#include "support/random.h"

namespace innertile::test {
namespace {

constexpr int64_t kSize = 48;

struct Corner {
  int64_t row;
  int64_t column;
};

// C -= A·B on three blocks of one matrix, as LAPACK's factorizations do it.
class Blocks : public testing::TestWithParam<bool> {
 protected:
  Blocks() {
    Random random(1);
    matrix_.Generate([&] { return static_cast<double>(random.Between(-4, 4)); });
    before_ = matrix_.Values();
  }

  innertile_status Update(const Shape& shape, Corner a, Corner b, Corner c) {
    innertile_problem problem = innertile_problem_init();
    problem.m = shape.m;
    problem.n = shape.n;
    problem.k = shape.k;
    problem.a = problem.b = matrix_.Input();
    problem.c = matrix_.Output();
    problem.a.data = matrix_.Address(a.row, a.column);
    problem.b.data = matrix_.Address(b.row, b.column);
    problem.c.data = matrix_.Address(c.row, c.column);
    problem.alpha = -1;
    problem.beta = 1;
    return Multiply(problem);
  }

  void ExpectUpdated(const Shape& shape, Corner a, Corner b, Corner c) {
    std::vector<double> expected = before_;
    for (int64_t i = 0; i < shape.m; ++i) {
      for (int64_t j = 0; j < shape.n; ++j) {
        for (int64_t p = 0; p < shape.k; ++p) {
          expected[((c.row + i) * kSize) + c.column + j] -=
              matrix_.At(a.row + i, a.column + p) * matrix_.At(b.row + p, b.column + j);
        }
      }
    }
    ASSERT_TRUE(Succeeded(Update(shape, a, b, c)));
    EXPECT_EQ(matrix_.Values(), expected);
  }

  [[nodiscard]] bool IsUntouched() const { return matrix_.Values() == before_; }

 private:
  Tensor matrix_{INNERTILE_F64, kSize, kSize, {.transposed = GetParam()}};
  std::vector<double> before_;
};

INSTANTIATE_TEST_SUITE_P(, Blocks, testing::Bool(), [](const auto& transposed) {
  return transposed.param ? "ColumnMajor" : "RowMajor";
});

TEST_P(Blocks, TheTrailingUpdateIsAccepted) {
  ExpectUpdated({37, 37, 11}, {11, 0}, {0, 11}, {11, 11});
}

TEST_P(Blocks, TheLeadingUpdateIsAccepted) {
  ExpectUpdated({37, 37, 11}, {0, 37}, {37, 0}, {0, 0});
}

TEST_P(Blocks, ARankOneUpdateIsAccepted) { ExpectUpdated({47, 47, 1}, {1, 0}, {0, 1}, {1, 1}); }

TEST_P(Blocks, AColumnUpdateIsAccepted) { ExpectUpdated({30, 1, 18}, {18, 0}, {0, 18}, {18, 18}); }

TEST_P(Blocks, InputsMayBeTheSame) { ExpectUpdated({20, 20, 20}, {0, 0}, {0, 0}, {0, 20}); }

TEST_P(Blocks, OneSharedElementIsRefused) {
  EXPECT_TRUE(Refused(Update({10, 10, 10}, {0, 0}, {30, 30}, {9, 9}), "a"));
  EXPECT_TRUE(Refused(Update({10, 10, 10}, {0, 30}, {18, 0}, {9, 9}), "b"));
  EXPECT_TRUE(IsUntouched());
}

TEST(Overlap, CMayNotBeAnInput) {
  for (const Way way : kWays) {
    for (const bool transposed : {false, true}) {
      Product product({.shape = {16, 16, 16}, .c = {.transposed = transposed}, .beta = 1});
      innertile_problem problem = product.Start();
      problem.a.data = problem.c.data;
      EXPECT_TRUE(Refused(Multiply(problem, way), "a"));
      problem = product.Start();
      problem.b.data = problem.c.data;
      EXPECT_TRUE(Refused(Multiply(problem, way), "b"));
      EXPECT_TRUE(product.IsUntouched());
    }
  }
}

TEST(Overlap, CMayNotLieInPackedWeights) {
  Product product({.shape = {4, 16, 16}});
  innertile_packing packing = product.Packing();
  ASSERT_TRUE(Succeeded(innertile_packed_size(&packing, &packing.memory_size)));
  const GuardedBuffer memory(packing.memory_size);
  packing.memory = memory.data();
  const PackedWeights weights = Pack(packing);
  innertile_problem problem = product.Start();
  problem.weights = weights.get();
  problem.c.data = memory.data();
  for (const Way way : kWays) EXPECT_TRUE(Refused(Multiply(problem, way), "weights"));
}

TEST(Overlap, AJobsScratchMayNotHoldAnOperand) {
  Product product({.shape = {4, 4, 4}});
  innertile_problem problem = product.Start();
  size_t bytes = 0;
  ASSERT_TRUE(Succeeded(innertile_job_size(&problem, &bytes)));
  const GuardedBuffer scratch(bytes);
  innertile_job* job = nullptr;
  problem.a.data = scratch.data();
  EXPECT_TRUE(Refused(innertile_job_prepare(&problem, scratch.data(), bytes, &job), "a.data"));
  problem = product.Start();
  problem.c.data = scratch.data();
  EXPECT_TRUE(Refused(innertile_job_prepare(&problem, scratch.data(), bytes, &job), "c.data"));
}

TEST(Overlap, IsFoundInALaterMatrixOfTheBatch) {
  Product product({.shape = {4, 4, 4}, .a = {.broadcast = 1}, .batch = {3}, .beta = 1});
  innertile_problem problem = product.Start();
  problem.a.data = product.c.Address(0, 0, 2);
  EXPECT_TRUE(Refused(Multiply(problem), "a"));
  EXPECT_TRUE(product.IsUntouched());
}

// Attention writes C as [row][head][column], so the batch stride is less than the row stride.
TEST(Overlap, MatricesOfCMayInterleave) {
  Product product({.shape = {5, 8, 6}, .batch = {3}});
  const Tensor heads(INNERTILE_F32, 5, 24);
  const std::array<int64_t, 1> head_stride = {8};
  ASSERT_TRUE(product.Verify());
  const std::vector<double> expected = product.c.Values();
  innertile_problem problem = product.Start();
  problem.c = heads.Output();
  problem.c.batch_strides = head_stride.data();
  ASSERT_TRUE(Succeeded(Multiply(problem)));
  for (int64_t i = 0; i < std::ssize(expected); ++i) {
    ASSERT_EQ(heads.At(i / 8 % 5, (i / 40 * 8) + (i % 8)), expected[i]) << i;
  }
}

}  // namespace
}  // namespace innertile::test
