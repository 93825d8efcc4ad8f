#include "io/ggml_types.h"

#include <algorithm>
#include <array>

namespace innertile::io {
namespace {

// Numbers 4, 5, 31 to 33 and 36 to 38 are retired from ggml, but old files still hold them.
constexpr auto kGgmlTypes = std::to_array<GgmlType>({
    {0, "f32", 1, 4, INNERTILE_F32},
    {1, "f16", 1, 2, INNERTILE_F16},
    {2, "q4_0", 32, 18, INNERTILE_Q4_0},
    {3, "q4_1", 32, 20, INNERTILE_Q4_1},
    {4, "q4_2", 16, 10},
    {5, "q4_3", 16, 12},
    {6, "q5_0", 32, 22, INNERTILE_Q5_0},
    {7, "q5_1", 32, 24, INNERTILE_Q5_1},
    {8, "q8_0", 32, 34, INNERTILE_Q8_0},
    {9, "q8_1", 32, 36},
    {10, "q2_k", 256, 84, INNERTILE_Q2_K},
    {11, "q3_k", 256, 110, INNERTILE_Q3_K},
    {12, "q4_k", 256, 144, INNERTILE_Q4_K},
    {13, "q5_k", 256, 176, INNERTILE_Q5_K},
    {14, "q6_k", 256, 210, INNERTILE_Q6_K},
    {15, "q8_k", 256, 292},
    {16, "iq2_xxs", 256, 66, INNERTILE_IQ2_XXS},
    {17, "iq2_xs", 256, 74, INNERTILE_IQ2_XS},
    {18, "iq3_xxs", 256, 98, INNERTILE_IQ3_XXS},
    {19, "iq1_s", 256, 50, INNERTILE_IQ1_S},
    {20, "iq4_nl", 32, 18, INNERTILE_IQ4_NL},
    {21, "iq3_s", 256, 110, INNERTILE_IQ3_S},
    {22, "iq2_s", 256, 82, INNERTILE_IQ2_S},
    {23, "iq4_xs", 256, 136, INNERTILE_IQ4_XS},
    {24, "i8", 1, 1, INNERTILE_I8},
    {25, "i16", 1, 2, INNERTILE_I16},
    {26, "i32", 1, 4, INNERTILE_I32},
    {27, "i64", 1, 8},
    {28, "f64", 1, 8, INNERTILE_F64},
    {29, "iq1_m", 256, 56, INNERTILE_IQ1_M},
    {30, "bf16", 1, 2, INNERTILE_BF16},
    {31, "q4_0_4_4", 32, 18},
    {32, "q4_0_4_8", 32, 18},
    {33, "q4_0_8_8", 32, 18},
    {34, "tq1_0", 256, 54, INNERTILE_TQ1_0},
    {35, "tq2_0", 256, 66, INNERTILE_TQ2_0},
    {36, "iq4_nl_4_4", 32, 18},
    {37, "iq4_nl_4_8", 32, 18},
    {38, "iq4_nl_8_8", 32, 18},
    {39, "mxfp4", 32, 17, INNERTILE_MXFP4},
    {40, "nvfp4", 64, 36, INNERTILE_NVFP4},
    {41, "q1_0", 128, 18, INNERTILE_Q1_0},
    {42, "q2_0", 64, 18, INNERTILE_Q2_0},
    {43, "f8_e4m3", 1, 1, INNERTILE_F8_E4M3},
});

}  // namespace

const GgmlType* FindGgmlType(uint32_t number) {
  const auto* found = std::ranges::find(kGgmlTypes, number, &GgmlType::number);
  return found == kGgmlTypes.end() ? nullptr : found;
}

}  // namespace innertile::io
