// Every size up to two tiles and one, with each operand flush against a guard page.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>

#include "support/product.h"

namespace innertile::test {
namespace {

// Tiles have up to 12 rows and 128 columns, and change places for a narrow N or a column-major C,
// so M and N both run to the larger bound. The dot-product kernels take the longest steps in K.
constexpr int64_t kShortSide = (2 * 12) + 1;
constexpr int64_t kLongSide = (2 * 128) + 1;
constexpr int64_t kDepth = (2 * 64) + 1;

// Transposes for the four orders of A and B, of which two have a column-major C.
constexpr std::array kOrders = {0, 2, 5, 7};

testing::AssertionResult VerifyAtBothEdges(const Case& spec) {
  testing::AssertionResult result = Verify(WithEdge(spec, Edge::kEnd));
  return result ? Verify(WithEdge(spec, Edge::kStart)) : result;
}

using TileEdges = TypesTest;
INSTANTIATE_TEST_SUITE_P(, TileEdges, testing::ValuesIn(KernelTypes()),
                         testing::PrintToStringParamName());

TEST_P(TileEdges, EveryM) {
  for (int64_t m = 1; m <= kLongSide; ++m) {
    for (const Shape& shape : {Shape{m, 1, 5}, Shape{m, 3, 2}, Shape{m, 17, 3}}) {
      for (const int bits : kOrders) {
        ASSERT_TRUE(VerifyAtBothEdges(WithTransposes({.types = GetParam(), .shape = shape}, bits)));
      }
    }
  }
}

TEST_P(TileEdges, EveryN) {
  for (int64_t n = 1; n <= kLongSide; ++n) {
    for (const Shape& shape : {Shape{1, n, 5}, Shape{3, n, 2}, Shape{13, n, 3}}) {
      for (const int bits : kOrders) {
        ASSERT_TRUE(VerifyAtBothEdges(WithTransposes({.types = GetParam(), .shape = shape}, bits)));
      }
    }
  }
}

TEST_P(TileEdges, EveryK) {
  for (int64_t k = 1; k <= kDepth; ++k) {
    for (const Shape& shape :
         {Shape{1, 1, k}, Shape{1, 19, k}, Shape{19, 2, k}, Shape{13, 33, k}}) {
      for (const int bits : kOrders) {
        ASSERT_TRUE(VerifyAtBothEdges(WithTransposes({.types = GetParam(), .shape = shape}, bits)));
      }
    }
  }
}

// The epilogue reads C, scale and bias, each up to its own guard.
TEST_P(TileEdges, EveryRowTailWithColumnTailsAndAnEpilogue) {
  for (int64_t m = 1; m <= kShortSide; ++m) {
    for (int64_t n = m; n <= kLongSide; n += kShortSide) {
      for (const int bits : {0, 4}) {
        const Case spec = WithEpilogue({.types = GetParam(), .shape = {m, n, 5}});
        ASSERT_TRUE(VerifyAtBothEdges(WithTransposes(spec, bits)));
      }
    }
  }
}

TEST_P(TileEdges, PackedWeights) {
  for (int64_t i = 1; i <= kLongSide; ++i) {
    const int64_t m = 1 + (i % kShortSide);
    for (const Shape& shape : {Shape{m, i, 3}, Shape{m, 9, 1 + (i % kDepth)}}) {
      for (const int bits : {0, 3}) {
        const Case spec = {.types = GetParam(), .shape = shape, .packed = true};
        ASSERT_TRUE(VerifyAtBothEdges(WithTransposes(spec, bits)));
      }
    }
  }
}

// The sweeps above are small enough to skip packing. These are not.
TEST_P(TileEdges, TailsOfLargerProducts) {
  for (int64_t i = 0; i < 16; ++i) {
    const Case spec = {.types = GetParam(), .shape = {97 + i, 129 + (9 * i), 97 + (5 * i)}};
    ASSERT_TRUE(VerifyAtBothEdges(WithTransposes(spec, static_cast<int>(i % 8))));
  }
}

}  // namespace
}  // namespace innertile::test
