// Random cases over everything at once. RC_PARAMS sets the seed and the count; ctest fixes both.
#include <gtest/gtest.h>

#include <rapidcheck.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "support/product.h"

namespace innertile::test {
namespace {

// Each choice shrinks toward its first or lowest value, which is the plainest.
int64_t Between(int64_t low, int64_t high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
}

bool OneIn(int64_t n) { return Between(1, n) == n; }

template <typename Choices>
auto OneOf(const Choices& choices) {
  return choices[Between(0, std::ssize(choices) - 1)];
}

int64_t AnySize() { return OneIn(40) ? 0 : Between(1, OneOf(std::array{4, 30, 140, 140, 2300})); }

Shape AnyShape() {
  Shape shape = {AnySize(), AnySize(), AnySize()};
  // Keeps the oracle quick.
  shape.m = std::min(shape.m, 1 + (1'000'000 / ((shape.n + 1) * (shape.k + 16))));
  shape.n = std::min(shape.n, 1 + (300'000 / (shape.k + 1)));
  return shape;
}

Layout AnyLayout(bool input) {
  const auto sign = [&] { return OneIn(6) ? (input && OneIn(3) ? 0 : -1) : 1; };
  return {.transposed = OneIn(2),
          .step = OneIn(6) ? Between(2, 3) : 1,
          .gap = OneIn(2) ? Between(1, 9) : 0,
          .row_sign = sign(),
          .column_sign = sign(),
          .batch_sign = OneIn(4) ? -1 : 1,
          .broadcast = input ? static_cast<uint32_t>(Between(0, 3)) : 0,
          .misalign = OneIn(4) ? static_cast<int>(Between(1, 7)) : 0,
          .edge = OneIn(2) ? Edge::kStart : Edge::kEnd};
}

Case AnyCase() {
  Case spec = {.types = OneOf(OneIn(2) ? AllTypes() : KernelTypes()),
               .shape = AnyShape(),
               .a = AnyLayout(true),
               .b = AnyLayout(true),
               .c = AnyLayout(false),
               .alpha = OneOf(std::array{1.0, 1.0, 1.0, -1.0, 2.0, 3.0, 0.0}),
               .beta = OneOf(std::array{0.0, 0.0, 1.0, -2.0}),
               .scale = OneIn(3),
               .bias = OneIn(3),
               .packed = OneIn(3),
               .threads = static_cast<int32_t>(Between(1, 9)),
               .way = OneOf(kWays),
               .values = OneIn(2) ? Values::kRandom : Values::kExact,
               .seed = static_cast<uint64_t>(Between(1, 1000))};
  while (spec.batch.size() < 2 && OneIn(4)) spec.batch.push_back(Between(1, 3));
  if (OneIn(3)) {
    const bool whole = spec.types.c == INNERTILE_I32;
    spec.activation = static_cast<innertile_activation>(Between(
        INNERTILE_ACTIVATION_RELU, whole ? INNERTILE_ACTIVATION_RELU : INNERTILE_ACTIVATION_SILU));
  }
  return spec;
}

void Require(const testing::AssertionResult& result) {
  if (!result) RC_FAIL(result.message());
}

TEST(Property, AnyProductIsRightAndHasTheBitsOfASerialOne) {
  EXPECT_TRUE(rc::check([] {
    Product product(AnyCase());
    RC_LOG() << product.spec;
    Require(product.Verify());
    const Bytes bits = product.c.Bits();
    product.spec.threads = 1;
    product.spec.way = Way::kMatmul;
    Require(SameBits(product.ResultBits(), bits));
  }));
}

TEST(Property, AnyRowHasTheSameBitsAloneWithPackedWeights) {
  EXPECT_TRUE(rc::check([] {
    Case spec = AnyCase();
    spec.packed = true;
    spec.values = Values::kRandom;
    spec.batch.clear();
    RC_PRE(spec.shape.m > 0);
    RC_LOG() << spec;
    Product product(spec);
    const Bytes together = product.ResultBits();
    const int64_t row = Between(0, spec.shape.m - 1);
    innertile_problem problem = product.Start();
    problem.m = 1;
    problem.a.data = product.a.Address(row, 0);
    problem.c.data = product.c.Address(row, 0);
    Require(Succeeded(Multiply(problem)));
    const int64_t length = std::ssize(together) / spec.shape.m;
    const auto row_of = [&](const Bytes& bits) {
      return Bytes(bits.begin() + (row * length), bits.begin() + ((row + 1) * length));
    };
    Require(SameBits(row_of(product.c.Bits()), row_of(together)));
  }));
}

}  // namespace
}  // namespace innertile::test
