// Every combination of types in the header's table, on every kind of plan.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "support/element.h"
#include "support/product.h"

namespace innertile::test {
namespace {

using Combination = TypesTest;
INSTANTIATE_TEST_SUITE_P(, Combination, testing::ValuesIn(AllTypes()),
                         testing::PrintToStringParamName());

TEST_P(Combination, IsRightInEveryOrientation) {
  for (const Shape& shape : PlanShapes()) {
    for (int bits = 0; bits < 8; ++bits) {
      for (const Values values : {Values::kExact, Values::kRandom}) {
        const Case spec = {.types = GetParam(), .shape = shape, .values = values};
        ASSERT_TRUE(Verify(WithTransposes(spec, bits)));
      }
    }
  }
}

TEST_P(Combination, IsRightWithPackedWeights) {
  for (const Shape& shape : PlanShapes()) {
    for (int bits = 0; bits < 8; ++bits) {
      for (const Values values : {Values::kExact, Values::kRandom}) {
        const Case spec = {.types = GetParam(), .shape = shape, .packed = true, .values = values};
        ASSERT_TRUE(Verify(WithTransposes(spec, bits)));
      }
    }
  }
}

// A short K keeps the error bound far below what a narrower operand would cost.
TEST_P(Combination, KeepsEveryBitOfItsOperands) {
  for (const Shape& shape : {Shape{30, 70, 2}, Shape{1, 70, 2}, Shape{70, 1, 2}}) {
    for (const bool packed : {false, true}) {
      EXPECT_TRUE(Verify(
          {.types = GetParam(), .shape = shape, .packed = packed, .values = Values::kRandom}));
    }
  }
}

TEST(F8Weights, EveryByteHasItsValue) {
  for (const int64_t m : {1, 20}) {
    Product product(
        {.types = {INNERTILE_F32, INNERTILE_F8_E4M3, INNERTILE_F32}, .shape = {m, 256, 1}});
    std::array<uint8_t, 256> bytes = {};
    std::iota(bytes.begin(), bytes.end(), 0);
    product.a.Fill(1);
    innertile_problem problem = product.Start();
    problem.b.data = bytes.data();
    ASSERT_TRUE(Succeeded(Multiply(problem)));
    for (const uint8_t& byte : bytes) {
      const double value = Load(INNERTILE_F8_E4M3, &byte);
      const double found = product.c.At(m - 1, byte);
      EXPECT_TRUE(std::isnan(value) ? std::isnan(found) : found == value) << +byte << ": " << found;
    }
    // The largest value and the smallest, as the format's definition gives them.
    EXPECT_EQ(product.c.At(0, 0x7E), 448);
    EXPECT_EQ(product.c.At(0, 0x81), -0x1p-9);
  }
}

TEST(TypeNames, RoundTrip) {
  struct Row {
    innertile_type type;
    const char* name;
    const char* alias;
    int64_t bytes;
  };
  const std::array<Row, 11> rows = {{{INNERTILE_F32, "f32", "float32", 4},
                                     {INNERTILE_F64, "f64", "Float64", 8},
                                     {INNERTILE_F16, "f16", "float16", 2},
                                     {INNERTILE_BF16, "bf16", "BF16", 2},
                                     {INNERTILE_I8, "i8", "int8", 1},
                                     {INNERTILE_U8, "u8", "uint8", 1},
                                     {INNERTILE_I16, "i16", "int16", 2},
                                     {INNERTILE_I32, "i32", "INT32", 4},
                                     {INNERTILE_F8_E4M3, "f8_e4m3", "float8_e4m3fn", 1},
                                     {INNERTILE_C64, "c64", "complex64", 8},
                                     {INNERTILE_C128, "c128", "complex128", 16}}};
  for (const Row& row : rows) {
    EXPECT_STREQ(innertile_type_name(row.type), row.name);
    EXPECT_EQ(innertile_type_from_name(row.name), row.type);
    EXPECT_EQ(innertile_type_from_name(row.alias), row.type);
    EXPECT_EQ(innertile_type_block_values(row.type), 1);
    EXPECT_EQ(innertile_type_block_bytes(row.type), row.bytes);
  }
}

TEST(TypeNames, UnknownOnesGiveNothing) {
  for (const innertile_type type : {0, -1, 100, 256, 260, INT32_MAX}) {
    EXPECT_EQ(innertile_type_name(type), nullptr);
    EXPECT_EQ(innertile_type_block_values(type), 0);
    EXPECT_EQ(innertile_type_block_bytes(type), 0);
  }
  for (const char* name : {"", "f", "f32x", "complex32"}) {
    EXPECT_EQ(innertile_type_from_name(name), 0) << name;
  }
  EXPECT_EQ(innertile_type_from_name(nullptr), 0);
}

}  // namespace
}  // namespace innertile::test
