// The C++ header's shorthand for block formats and experts.
#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "innertile/innertile.hpp"

namespace innertile {
namespace {

struct Q80Block {
  F16 scale;
  std::array<int8_t, 32> values;
};

TEST(CppBlocks, AreRunsOfAGgufTensor) {
  constexpr F16 kTwo = {0x4000};
  const std::array<Q80Block, 4> blocks = {{{kTwo, {1}}, {kTwo, {2}}, {kTwo, {3}}, {kTwo, {4}}}};
  const std::span<const std::byte> bytes = std::as_bytes(std::span(blocks));
  const std::vector<float> a(32, 127);
  const std::array<int32_t, 2> ids = {1, 0};
  std::array<float, 4> c = {};
  MatmulId(Matrix(a.data(), 1, 32), Weights(INNERTILE_Q8_0, bytes, 32, 2, 2),
           Matrix(ids.data(), 1, 2), Matrix(c.data(), 2, 2));
  EXPECT_FLOAT_EQ(c[0], 762);
  EXPECT_FLOAT_EQ(c[3], 508);

  const auto packed = c;
  c = {};
  MatmulId(Matrix(a.data(), 1, 32), Weights::InPlace(INNERTILE_Q8_0, bytes, 32, 2, 2),
           Matrix(ids.data(), 1, 2), Matrix(c.data(), 2, 2));
  EXPECT_EQ(c, packed);

  EXPECT_THROW(Weights(INNERTILE_Q8_0, bytes, 32, 5), Error);
  EXPECT_THROW(Weights(INNERTILE_Q8_0, bytes, 40, 4), Error);
  EXPECT_THROW(Weights(INNERTILE_F32, bytes, 34, 1), Error);
}

TEST(CppWeightsInPlace, FollowTheirMatrix) {
  std::array<float, 2> b = {1, 2};
  const Weights weights = Weights::InPlace(Matrix(b.data(), 2, 1));
  const std::array<float, 2> a = {10, 100};
  float c = 0;
  b[1] = 3;
  Matmul(Matrix(a.data(), 1, 2), weights, Matrix(&c, 1, 1));
  EXPECT_EQ(c, 310);
}

TEST(CppExperts, TakeOneRowOrOneForEachSlot) {
  using Result = std::array<float, 4>;
  const std::array<float, 3> factors = {1, 10, 100};
  const Weights experts(Matrix(factors.data(), 1, 1), 3, 1);
  const std::array<float, 4> a = {1, 2, 3, 4};
  const std::array<int32_t, 4> choices = {2, 0, 1, 1};
  const Matrix ids(choices.data(), 2, 2);
  Result c = {};
  const Matrix out(c.data(), 4, 1);

  MatmulId(Matrix(a.data(), 2, 1), experts, ids, out);
  EXPECT_EQ(c, (Result{100, 1, 20, 20}));
  MatmulId(Matrix(a.data(), 4, 1), experts, ids, out, {.bias = std::span(a).first(1)});
  EXPECT_EQ(c, (Result{101, 3, 31, 41}));
  MatmulId(Matrix(a.data(), 4, 1), experts, ids.Transposed(), out, {.bias = factors});
  EXPECT_EQ(c, (Result{200, 30, 4, 50}));

  EXPECT_THROW(MatmulId(Matrix(a.data(), 3, 1), experts, ids, out), Error);
  EXPECT_THROW(MatmulId(Matrix(a.data(), 2, 1), experts, ids, Matrix(c.data(), 2, 1)), Error);
  EXPECT_THROW(MatmulId(Matrix(a.data(), 2, 1), experts, ids, out, {.bias = a}), Error);
}

}  // namespace
}  // namespace innertile
