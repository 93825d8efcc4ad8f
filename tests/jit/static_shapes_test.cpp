// Each static shape is its own code, so many small ones are tried.
#include <gtest/gtest.h>

#include <array>
#include <cstdlib>

#include "jit/operands.h"

namespace innertile::test {
namespace {

TEST(StaticShapes, AreRight) {
  constexpr std::array<innertile_type, 7> kTypes = {INNERTILE_F32,  INNERTILE_F64, INNERTILE_F16,
                                                    INNERTILE_BF16, INNERTILE_I16, INNERTILE_I8,
                                                    INNERTILE_U8};
  const char* more = std::getenv("INNERTILE_TEST_SHAPES");
  const int64_t count = more == nullptr ? 300 : std::strtoll(more, nullptr, 10);
  for (int64_t seed = 0; seed < count; ++seed) {
    Random random(seed);
    const auto size = [&] { return random.Between(1, random.Between(2, 40)); };
    const std::array sizes = {size(), size(), size()};
    innertile_jit_problem problem = StaticProblem(sizes[0], sizes[1], sizes[2]);
    problem.a_type = kTypes[seed % kTypes.size()];
    problem.b_type = problem.a_type == INNERTILE_U8 ? INNERTILE_I8 : problem.a_type;
    problem.transpose_a = static_cast<int32_t>(random.Between(0, 1));
    problem.transpose_b = static_cast<int32_t>(random.Between(0, 1));
    problem.ukernels = random.Between(0, 7) == 0 ? 1 : 0;
    const JitKernel kernel(problem);
    const Operands operands(problem, sizes[0], sizes[1], sizes[2]);
    ASSERT_NE(kernel.function(), nullptr) << kernel.plan();
    kernel.function()(operands.call.a, operands.call.b, operands.call.c, nullptr);
    EXPECT_EQ(operands.WrongResults(), 0) << "seed " << seed << ": " << kernel.plan();
  }
}

}  // namespace
}  // namespace innertile::test
