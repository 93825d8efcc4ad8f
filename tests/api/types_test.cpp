// Every combination of types in the header's table, on every kind of plan.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>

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

TEST(TypeNames, RoundTrip) {
  struct Row {
    innertile_type type;
    const char* name;
    const char* alias;
    int64_t bytes;
  };
  const std::array<Row, 8> rows = {{{INNERTILE_F32, "f32", "float32", 4},
                                    {INNERTILE_F64, "f64", "Float64", 8},
                                    {INNERTILE_F16, "f16", "float16", 2},
                                    {INNERTILE_BF16, "bf16", "BF16", 2},
                                    {INNERTILE_I8, "i8", "int8", 1},
                                    {INNERTILE_U8, "u8", "uint8", 1},
                                    {INNERTILE_I16, "i16", "int16", 2},
                                    {INNERTILE_I32, "i32", "INT32", 4}}};
  for (const Row& row : rows) {
    EXPECT_STREQ(innertile_type_name(row.type), row.name);
    EXPECT_EQ(innertile_type_from_name(row.name), row.type);
    EXPECT_EQ(innertile_type_from_name(row.alias), row.type);
    EXPECT_EQ(innertile_type_block_values(row.type), 1);
    EXPECT_EQ(innertile_type_block_bytes(row.type), row.bytes);
  }
}

TEST(TypeNames, UnknownOnesGiveNothing) {
  for (const innertile_type type : {0, -1, 9, 256, 260, INT32_MAX}) {
    EXPECT_EQ(innertile_type_name(type), nullptr);
    EXPECT_EQ(innertile_type_block_values(type), 0);
    EXPECT_EQ(innertile_type_block_bytes(type), 0);
  }
  for (const char* name : {"", "f", "f32x", "complex64"}) {
    EXPECT_EQ(innertile_type_from_name(name), 0) << name;
  }
  EXPECT_EQ(innertile_type_from_name(nullptr), 0);
}

}  // namespace
}  // namespace innertile::test
