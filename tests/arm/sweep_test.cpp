// The dense correctness sweep, on guard pages, at sizes that suit an emulator.
#include <gtest/gtest.h>

#include "support/product.h"
#include "support/random.h"

namespace innertile::test {
namespace {

class Sweep : public TypesTest {
 protected:
  bool OneIn(int64_t n) { return random.Between(1, n) == 1; }

  Layout AnyLayout() {
    return {.transposed = OneIn(2),
            .step = OneIn(8) ? 2 : 1,
            .gap = random.Between(0, 2),
            .row_sign = OneIn(8) ? -1 : 1,
            .misalign = OneIn(4) ? 1 : 0,
            .edge = OneIn(3) ? Edge::kStart : Edge::kEnd};
  }

  Case AnyCase(const Shape& shape) {
    const Case spec = {.types = GetParam(),
                       .shape = shape,
                       .a = AnyLayout(),
                       .b = AnyLayout(),
                       .c = AnyLayout(),
                       .packed = OneIn(2),
                       .values = OneIn(2) ? Values::kRandom : Values::kExact};
    return OneIn(4) ? WithEpilogue(spec) : spec;
  }

  Random random{1};
};

INSTANTIATE_TEST_SUITE_P(, Sweep, testing::ValuesIn(AllTypes()), testing::PrintToStringParamName());

// The usual tile is 6×16, and a step at most 16 deep.
TEST_P(Sweep, EverySizeToTwoTilesAndOne) {
  for (int64_t i = 0; i <= 33; ++i) {
    const int64_t m = 1 + (i % 13);
    for (const Shape& shape : {Shape{m, 1 + i, random.Between(1, 33)},
                               Shape{random.Between(1, 13), random.Between(1, 33), i}}) {
      ASSERT_TRUE(Verify(AnyCase(shape)));
    }
  }
}

using LargerSweep = Sweep;
INSTANTIATE_TEST_SUITE_P(, LargerSweep, testing::ValuesIn(KernelTypes()),
                         testing::PrintToStringParamName());

TEST_P(LargerSweep, WideTilesAndPackedBlocks) {
  for (const Shape& shape :
       {Shape{1, 69, 75}, Shape{2, 65, 40}, Shape{37, 35, 67}, Shape{67, 2, 90}}) {
    for (const int bits : {0, 2, 5, 7}) {
      ASSERT_TRUE(Verify(WithTransposes({.types = GetParam(), .shape = shape}, bits)));
    }
  }
}

// A tall intrinsic's buffer on the stack must hold a whole block of K.
TEST_P(LargerSweep, BlocksOfKOnAnyThreads) {
  for (const bool packed : {false, true}) {
    Product product({.types = GetParam(),
                     .shape = {7, 9, packed ? 4096 : 4101},
                     .packed = packed,
                     .threads = 3,
                     .values = Values::kRandom});
    ASSERT_TRUE(product.Verify());
    const Bytes bits = product.c.Bits();
    product.spec.threads = 1;
    ASSERT_TRUE(SameBits(product.ResultBits(), bits));
  }
}

TEST_P(LargerSweep, ARowHasTheSameBitsAloneWithPackedWeights) {
  constexpr int64_t kRows = 9;
  Product product(
      {.types = GetParam(), .shape = {kRows, 37, 83}, .packed = true, .values = Values::kRandom});
  const Bytes together = product.ResultBits();
  innertile_problem problem = product.Start();
  problem.m = 1;
  for (int64_t row = 0; row < kRows; ++row) {
    problem.a.data = product.a.Address(row, 0);
    problem.c.data = product.c.Address(row, 0);
    ASSERT_TRUE(Succeeded(Multiply(problem)));
  }
  EXPECT_TRUE(SameBits(product.c.Bits(), together));
}

}  // namespace
}  // namespace innertile::test
