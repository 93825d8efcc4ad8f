// Random cases over everything at once. RC_PARAMS sets the seed and the count; ctest fixes both.
#include <gtest/gtest.h>

#include <rapidcheck.h>

#include <cstdint>

#include "support/contracts.h"

namespace innertile::test {
namespace {

// INNERTILE_TARGET chooses the target, and the soak adds forks and exits.
TEST(Property, AnyProductKeepsTheContracts) {
  EXPECT_TRUE(rc::check([] {
    Choices choose([](int64_t low, int64_t high) {
      return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
    });
    const testing::AssertionResult result = AnyDenseProductKeepsTheContracts(choose);
    if (!result) RC_FAIL(result.message());
  }));
}

}  // namespace
}  // namespace innertile::test
