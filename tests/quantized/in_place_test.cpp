// Weights that are read where they lie, and the scratch of gathered rows.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "quantized/mixture.h"
#include "support/product.h"

namespace innertile::test {
namespace {

// Multiplies the first M rows by the layer's packed copy, and by these weights.
void ExpectPackedBits(Layer& layer, const PackedWeights& weights, int64_t m) {
  const innertile_packing packing = layer.Packing();
  const Tensor a = RandomTensor(INNERTILE_F32, m, packing.k);
  Tensor c(INNERTILE_F32, m, packing.n);
  innertile_problem problem = layer.Times(m, a, c);
  const Bytes expected = FiniteResult(problem, c);
  problem.weights = weights.get();
  problem.threads = 1 + static_cast<int>(m % 3);
  EXPECT_TRUE(SameBits(FiniteResult(problem, c), expected)) << Shape{m, packing.n, packing.k};
}

using InPlaceBlocks = FormatTest;
INSTANTIATE_TEST_SUITE_P(, InPlaceBlocks, testing::ValuesIn(QuantizedFormats()),
                         testing::PrintToStringParamName());

TEST_P(InPlaceBlocks, HaveThePackedBitsBetweenGuards) {
  const int64_t block = GetParam().block_values;
  int64_t turn = 0;
  for (const int64_t n : {1, 7, 8, 16, 17, 32, 47, 65}) {
    Layer layer(GetParam(), block == 1 ? 32 + (n % 3 * 27) : block * (1 + (n % 2)), n, 1,
                n == 16 || n == 17 ? Edge::kStart : Edge::kEnd);
    const PackedWeights weights = InPlace(layer.Packing());
    for (const int64_t m : {1 + (turn++ % 4), int64_t{9}}) ExpectPackedBits(layer, weights, m);
  }
}

TEST_P(InPlaceBlocks, LongRowsCrossTheCacheBlocks) {
  Layer layer(GetParam(), 8448, 41);
  const PackedWeights weights = InPlace(layer.Packing());
  for (const int64_t m : {1, 2, 3, 4, 5, 20}) ExpectPackedBits(layer, weights, m);
}

// Whole panels let a kernel that counts its rows serve, up to its limit.
TEST_P(InPlaceBlocks, EachCountOfRowsHasTheBitsOfSingleOnes) {
  constexpr int64_t kRows = 43;
  Layer layer(GetParam(), 256, 32);
  const PackedWeights in_place = InPlace(layer.Packing());
  const Tensor a = RandomTensor(INNERTILE_F32, kRows, 256);
  Tensor c(INNERTILE_F32, kRows, 32);
  for (int64_t row = 0; row < kRows; ++row) {
    innertile_problem one = layer.Times(1, a, c);
    one.a.data = a.Address(row, 0);
    one.c.data = c.Address(row, 0);
    ASSERT_TRUE(Succeeded(Multiply(one)));
  }
  const Bytes expected = c.Bits();
  for (const innertile_weights* weights :
       std::vector<const innertile_weights*>{layer.Packed(), in_place.get()}) {
    for (const int64_t m : {3, 5, 8, 9, 13, 39, 40, 41, 43}) {
      std::memset(c.Address(0, 0), 0xff, m * 32 * sizeof(float));
      innertile_problem problem = layer.Times(m, a, c);
      problem.weights = weights;
      ASSERT_TRUE(Succeeded(Multiply(problem)));
      ASSERT_TRUE(SameBits(c.Bits(), expected)) << m;
    }
  }
}

TEST_P(InPlaceBlocks, RowsMayHaveAnyStrideAndEndAtAGuard) {
  constexpr int64_t kN = 37;
  Layer layer(GetParam(), 512, kN);
  const int64_t bytes = std::ssize(layer.source) / kN;
  for (const int64_t stride : {2 * PageSize(), -2 * PageSize(), (2 * PageSize()) - 1}) {
    Reservation space((2 * kN + 2) * PageSize());
    const int64_t first = (stride > 0 ? 1 : 2 * kN - 1) * PageSize() - bytes;
    for (int64_t column = 0; column < kN; ++column) {
      space.Open(first + (column * stride), bytes);
      std::memcpy(space.data() + first + (column * stride), layer.source.data() + (column * bytes),
                  bytes);
    }
    innertile_packing packing = layer.Packing();
    packing.b.data = space.data() + first;
    packing.b.column_stride = stride;
    const PackedWeights weights = InPlace(packing);
    for (const int64_t m : {1, 3, 30}) ExpectPackedBits(layer, weights, m);
    Bytes unpacked(layer.source.size());
    ASSERT_TRUE(
        Succeeded(innertile_unpack(weights.get(), unpacked.data(), unpacked.size(), nullptr)));
    EXPECT_TRUE(std::equal(unpacked.begin(), unpacked.end(), layer.source.data()));
  }
}

TEST_P(InPlaceBlocks, SeeLaterWrites) {
  Layer layer(GetParam(), 256, 40);
  const Bytes original(layer.source.data(), layer.source.data() + layer.source.size());
  std::memset(layer.source.data(), 0, layer.source.size());
  const PackedWeights weights = InPlace(layer.Packing());
  const Tensor a = RandomTensor(INNERTILE_F32, 1, 256);
  Tensor c(INNERTILE_F32, 1, 40);
  innertile_problem problem = layer.Times(1, a, c);
  problem.weights = weights.get();
  const Bytes before = FiniteResult(problem, c);
  std::ranges::copy(original, layer.source.data());
  EXPECT_FALSE(SameBits(FiniteResult(problem, c), before));
  Layer fresh(GetParam(), 256, 40);
  ExpectPackedBits(fresh, weights, 1);
}

using InPlaceAnyType = FormatTest;
INSTANTIATE_TEST_SUITE_P(, InPlaceAnyType,
                         testing::Values(kQ4K, kMxfp4, kScaledI8, kF32, kF16, kBf16, kF8),
                         testing::PrintToStringParamName());

TEST_P(InPlaceAnyType, ExpertsThatAreNotUsedAreNotTouched) {
  for (const int64_t tokens : {1, 40}) {
    Mixture mixture(GetParam(), {.tokens = tokens, .experts = 4});
    mixture.ids.Generate([turn = 0]() mutable { return 1 + (2 * (turn++ % 3 % 2)); });
    const PackedWeights whole = InPlace(mixture.layer.Packing());
    mixture.problem.weights = whole.get();
    const Bytes expected = FiniteResult(mixture.problem, mixture.c);

    // The weights are made while none of their bytes can be read.
    const int64_t bytes = std::ssize(mixture.layer.source) / 4;
    const int64_t stride = ((bytes / PageSize()) + 2) * PageSize();
    Reservation space(4 * stride);
    innertile_packing packing = mixture.layer.Packing();
    packing.b.data = space.data();
    packing.matrix_stride = stride / (GetParam().block_values == 1 ? GetParam().block_bytes : 1);
    const PackedWeights sparse = InPlace(packing);
    for (const int64_t expert : {1, 3}) {
      space.Open(expert * stride, bytes);
      std::memcpy(space.data() + (expert * stride), mixture.layer.source.data() + (expert * bytes),
                  bytes);
    }
    mixture.problem.weights = sparse.get();
    for (const Way way : kWays) EXPECT_TRUE(mixture.Gives(expected, way));
  }
}

TEST_P(InPlaceAnyType, AreRefusedUnderTheOutputOrWithMemory) {
  Layer layer(GetParam(), 256, 8);
  innertile_packing packing = layer.Packing();
  const PackedWeights weights = InPlace(packing);
  const Tensor a = RandomTensor(INNERTILE_F32, 1, 256);
  innertile_problem problem = layer.Times(1, a, a);
  problem.weights = weights.get();
  problem.c.data = layer.source.data() + layer.source.size() - 32;
  EXPECT_TRUE(Refused(Multiply(problem), "weights"));

  innertile_weights* refused = nullptr;
  packing.memory = a.Address(0, 0);
  EXPECT_TRUE(Refused(innertile_weights_in_place(&packing, &refused), "memory"));
  packing.memory = nullptr;
  packing.b.data = nullptr;
  EXPECT_TRUE(Refused(innertile_weights_in_place(&packing, &refused), "b.data"));
  EXPECT_EQ(refused, nullptr);
}

TEST(InPlaceDense, AreRightInEveryLayoutAndARowHasTheSameBitsAlone) {
  for (const innertile_type type : {INNERTILE_F32, INNERTILE_F16, INNERTILE_BF16}) {
    for (const Layout& layout : {Layout{}, Layout{.transposed = true}, Layout{.step = 2}}) {
      Product product({.types = {INNERTILE_F32, type, INNERTILE_F32},
                       .shape = {20, 43, 2401},
                       .b = layout,
                       .bias = true,
                       .packed = true,
                       .in_place = true,
                       .values = Values::kRandom});
      ASSERT_TRUE(product.Verify());
      const Bytes together = product.c.Bits();
      for (const int64_t group : {1, 4}) {
        innertile_problem problem = product.Start();
        problem.m = group;
        for (int64_t row = 0; row < 20; row += group) {
          problem.a.data = product.a.Address(row, 0);
          problem.c.data = product.c.Address(row, 0);
          ASSERT_TRUE(Succeeded(Multiply(problem)));
        }
        EXPECT_TRUE(SameBits(product.c.Bits(), together)) << product.spec << " by " << group;
      }
    }
  }
}

TEST(GatheredRows, TakeBoundedScratchHoweverManyTokensThereAre) {
  for (const Format& format : {kF32, kQ80}) {
    Mixture mixture(format, {.used = 8, .experts = 8, .k = 4096});
    const auto job_size = [&](int64_t tokens) {
      mixture.problem.m = tokens;
      size_t bytes = 0;
      EXPECT_TRUE(Succeeded(innertile_job_size(&mixture.problem, &bytes)));
      return static_cast<int64_t>(bytes);
    };
    // Only the sorted order grows, by a word for each slot. A row would be thousands of bytes.
    EXPECT_LT(job_size(100'000) - job_size(10'000), 90'000 * 8 * 9) << format;
  }
}

TEST(GatheredRows, BeyondTheBoundKeepTheirBits) {
  for (const Format& format : {kF32, kBf16, kQ80}) {
    Mixture mixture(format, {.tokens = 401, .used = 2, .experts = 3, .n = 19, .k = 64});
    mixture.ExpectPlainBitsEveryWay();
  }
}

}  // namespace
}  // namespace innertile::test
