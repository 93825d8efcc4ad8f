// That each emulated CPU gets the instructions that it has, so that the other tests run those.
#include <gtest/gtest.h>

#include <cstdlib>
#include <map>
#include <string>

#include "quantized/layer.h"
#include "support/product.h"

namespace innertile::test {
namespace {

std::string Explain(const innertile_problem& problem) {
  const char* text = "";
  EXPECT_TRUE(Succeeded(innertile_explain(&problem, &text)));
  return text;
}

TEST(Plans, UseTheBestInstructionsOfTheCpu) {
  struct Expected {
    std::string target, f16, bf16, i8, u8, q4_k;
  };
  const std::map<std::string, Expected> cpus = {
      {"cortex-a53",
       {"cortex-a53", "neon_1x4x1_f32_f32", "neon_1x4x1_f32_f32", "neon_1x4x1_i32_i16",
        "neon_1x4x1_i32_i16", "neon_1x4x4_i32_i8"}},
      {"neoverse-n1",
       {"neoverse-n1", "neon_1x4x1_f32_f32", "neon_1x4x1_f32_f32", "dotprod_1x4x4_i32_i8",
        "dotprod_1x4x4_i32_u8", "dotprod_1x4x4_i32_i8"}},
      {"max",
       {"neoverse-v2", "fp16fml_1x4x1_f32_f16", "bf16_2x4x4_f32_bf16", "i8mm_2x4x8_i32_i8",
        "i8mm_2x4x8_i32_u8i8", "i8mm_2x4x8_i32_i8"}}};
  const char* cpu = std::getenv("EMULATED_CPU");
  ASSERT_NE(cpu, nullptr);
  const Expected& expected = cpus.at(cpu);
  EXPECT_EQ(innertile_target(), expected.target);
  const auto uses = [](const std::string& intrinsic, const innertile_problem& problem) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "intrinsic=" + intrinsic + " ", Explain(problem));
  };
  const auto dense = [&](const std::string& intrinsic, const Types& types) {
    uses(intrinsic, Product({.types = types, .shape = {96, 256, 256}}).Start());
  };
  dense(expected.f16, {INNERTILE_F16, INNERTILE_F16, INNERTILE_F32});
  dense(expected.bf16, {INNERTILE_BF16, INNERTILE_BF16, INNERTILE_F32});
  dense(expected.i8, {INNERTILE_I8, INNERTILE_I8, INNERTILE_I32});
  dense(expected.u8, {INNERTILE_U8, INNERTILE_I8, INNERTILE_I32});
  uses(expected.q4_k,
       Layer(kQ4K, 256, 256)
           .Times(96, RandomTensor(INNERTILE_F32, 96, 256), RandomTensor(INNERTILE_F32, 96, 256)));
}

}  // namespace
}  // namespace innertile::test
