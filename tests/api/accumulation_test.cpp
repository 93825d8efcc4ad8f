// Sums are exact for integers, and are never rounded through a narrow type.
#include <gtest/gtest.h>

#include <cstdint>

#include "support/product.h"

namespace innertile::test {
namespace {

constexpr Types kI8 = {INNERTILE_I8, INNERTILE_I8, INNERTILE_I32};
constexpr Types kU8 = {INNERTILE_U8, INNERTILE_I8, INNERTILE_I32};
constexpr Types kI16 = {INNERTILE_I16, INNERTILE_I16, INNERTILE_I32};

// The expected value is written out, so these tests also hold the oracle to account.
void ExpectConstantProduct(const Types& types, int64_t k, double a, double b, double expected) {
  for (const Shape& shape : {Shape{1, 1, k}, Shape{1, 33, k}, Shape{33, 1, k}, Shape{13, 17, k}}) {
    for (const int bits : {0, 2, 3}) {
      Product product(WithTransposes({.types = types, .shape = shape, .packed = bits == 3}, bits));
      product.a.Fill(a);
      product.b.Fill(b);
      EXPECT_TRUE(product.Verify());
      EXPECT_EQ(product.c.At(shape.m - 1, shape.n - 1), expected) << product.spec;
    }
  }
}

TEST(Accumulation, PairsOfBytesDoNotSaturate) {
  ExpectConstantProduct(kU8, 2, 255, 127, 64770);
  ExpectConstantProduct(kU8, 64, 255, -128, -2088960);
  ExpectConstantProduct(kI8, 64, -128, -128, 1048576);
  ExpectConstantProduct(kI8, 64, 127, -128, -1040384);
  ExpectConstantProduct(kI8, 65, 127, 127, 1048385);
}

TEST(Accumulation, IntegersWrapModulo2To32) {
  ExpectConstantProduct(kI16, 2, -32768, -32768, INT32_MIN);
  ExpectConstantProduct(kI16, 5, -32768, -32768, 1073741824);
  ExpectConstantProduct(kU8, 70000, 255, -128, 2010167296);
}

TEST(Accumulation, NarrowFloatsSumInF32) {
  ExpectConstantProduct({INNERTILE_BF16, INNERTILE_BF16, INNERTILE_BF16}, 1024, 1, 1, 1024);
  ExpectConstantProduct({INNERTILE_F16, INNERTILE_F16, INNERTILE_F16}, 4100, 1, 1, 4100);
  ExpectConstantProduct({INNERTILE_F16, INNERTILE_F16, INNERTILE_F32}, 3, 1024, 1024, 3145728);
}

TEST(Accumulation, F64SumsInF64) {
  ExpectConstantProduct({INNERTILE_F64, INNERTILE_F64, INNERTILE_F64}, 4, 1 + 0x1p-40, 1,
                        4 + 0x1p-38);
}

// The first half of K builds a sum that C's type cannot hold, and the second half takes it away.
TEST(Accumulation, PartialSumsDoNotPassThroughC) {
  constexpr int64_t kHalf = 4500;
  for (const Types& types : {Types{INNERTILE_F16, INNERTILE_F16, INNERTILE_F16},
                             Types{INNERTILE_BF16, INNERTILE_BF16, INNERTILE_BF16},
                             Types{INNERTILE_I16, INNERTILE_I16, INNERTILE_F32}}) {
    const double large = types.a == INNERTILE_I16 ? 32767 : 61;
    for (const Shape& shape : {Shape{1, 1, 2 * kHalf}, Shape{25, 40, 2 * kHalf}}) {
      for (const bool packed : {false, true}) {
        Product product({.types = types, .shape = shape, .packed = packed, .threads = 4});
        product.b.Fill(7);
        int64_t i = 0;
        product.a.Generate([&] { return i++ % shape.k < kHalf ? large : -large; });
        product.a.Set(0, 0, large - 1);
        EXPECT_TRUE(product.Verify());
        EXPECT_EQ(product.c.At(0, 0), -7) << product.spec;
      }
    }
  }
}

}  // namespace
}  // namespace innertile::test
