// This table describes each block format. The formats are ggml's, as GGUF files store them.
#include "innertile/innertile.h"
#include "model/block_format.h"
#include "model/code_books.h"

namespace innertile {
namespace {

constexpr int Byte(int offset) { return 8 * offset; }

constexpr Segment Bits(int first_bit, int bits, Axis first = {}, Axis second = {},
                       Axis third = {}) {
  return {.first_bit = first_bit, .bits = bits, .axes = {first, second, third}};
}
constexpr Segment FromItem(int item, Segment segment) {
  segment.first_item = item;
  return segment;
}
template <typename... Segments>
constexpr Field Of(Segments... segments) {
  return {{segments...}};
}

constexpr Segment EndToEnd(int byte, int bits, int count) {
  return Bits(Byte(byte), bits, {count, bits});
}
constexpr Field Half(int byte) { return Of(EndToEnd(byte, 16, 1)); }

// The first `width` items are the lowest bits of `width` bytes, the next are the bits above those,
// and so on. When the bytes are full, the next `width` bytes begin.
constexpr Segment Planes(int byte, int bits, int width, int count) {
  return Bits(Byte(byte), bits, {width, 8}, {8 / bits, bits},
              {count * bits / Byte(width), Byte(width)});
}

// This field has eight 6-bit numbers: four whole, and four with their top bits above those.
constexpr Field SixBitEights(int whole_byte, int nibble_bit) {
  return Of(Bits(Byte(whole_byte), 6, {4, 8}), FromItem(4, Bits(nibble_bit, 4, {4, 8})),
            FromItem(4, Bits(Byte(whole_byte) + 6, 2, {4, 8})));
}

constexpr std::array<int8_t, 16> WithSigns(std::array<int8_t, 8> magnitudes) {
  std::array<int8_t, 16> levels = {};
  for (size_t i = 0; i < 8; ++i) {
    levels[i] = magnitudes[i];
    levels[8 + i] = static_cast<int8_t>(-magnitudes[i]);
  }
  return levels;
}

constexpr auto kFp4Levels = WithSigns({0, 1, 2, 3, 4, 6, 8, 12});  // twice E2M1's values
// The levels are eight times -1, 0 and 1, plus an eighth; or with the sign, minus an eighth.
constexpr std::array<int8_t, 16> kIq1Levels = {-7, 1, 9, 0, 0, 0, 0, 0, -9, -1, 7};
constexpr auto kIq2Levels = WithSigns({8, 25, 43});
constexpr auto kIq3XxsLevels =
    WithSigns({2, 6, 10, 14, 18, 22, 26, 31});  // halved, for longer runs
constexpr auto kIq3SLevels = WithSigns({1, 3, 5, 7, 9, 11, 13, 15});
constexpr std::array<int8_t, 16> kIq4Levels = {-127, -104, -83, -65, -49, -35, -22, -10,
                                               1,    13,   25,  38,  53,  69,  89,  113};

constexpr Coding kSigned = {.is_signed = true};
constexpr Coding kOdd = {.offset = 1, .multiplier = 2};

// clang-format off
constexpr auto kFormats = std::to_array<BlockFormat>({
  {.name = "i8", .type = INNERTILE_I8, .values = 32, .bytes = 32,
   .codes = Of(EndToEnd(0, 8, 32)), .code_coding = kSigned},

  {.name = "q4_0", .type = INNERTILE_Q4_0, .values = 32, .bytes = 18,
   .codes = Of(Planes(2, 4, 16, 32)), .code_coding = {-8},
   .scale = Half(0)},

  {.name = "q4_1", .type = INNERTILE_Q4_1, .values = 32, .bytes = 20,
   .codes = Of(Planes(4, 4, 16, 32)),
   .scale = Half(0), .minimum = Half(2)},

  {.name = "q5_0", .type = INNERTILE_Q5_0, .values = 32, .bytes = 22,
   .codes = Of(Planes(6, 4, 16, 32), EndToEnd(2, 1, 32)), .code_coding = {-16},
   .scale = Half(0)},

  {.name = "q5_1", .type = INNERTILE_Q5_1, .values = 32, .bytes = 24,
   .codes = Of(Planes(8, 4, 16, 32), EndToEnd(4, 1, 32)),
   .scale = Half(0), .minimum = Half(2)},

  {.name = "q8_0", .type = INNERTILE_Q8_0, .values = 32, .bytes = 34,
   .codes = Of(EndToEnd(2, 8, 32)), .code_coding = kSigned,
   .scale = Half(0)},

  {.name = "q2_k", .type = INNERTILE_Q2_K, .values = 256, .bytes = 84,
   .codes = Of(Planes(16, 2, 32, 256)),
   .scale = Half(80), .sub_scales = Of(Bits(0, 4, {16, 8})),
   .minimum = Half(82), .sub_minimums = Of(Bits(4, 4, {16, 8}))},

  {.name = "q3_k", .type = INNERTILE_Q3_K, .values = 256, .bytes = 110,
   .codes = Of(Planes(32, 2, 32, 256), Planes(0, 1, 32, 256)), .code_coding = {-4},
   .scale = Half(108),
   .sub_scales = Of(Planes(96, 4, 8, 16), Planes(104, 2, 4, 16)), .sub_scale_coding = {-32}},

  {.name = "q4_k", .type = INNERTILE_Q4_K, .values = 256, .bytes = 144,
   .codes = Of(Planes(16, 4, 32, 256)),
   .scale = Half(0), .sub_scales = SixBitEights(4, Byte(12)),
   .minimum = Half(2), .sub_minimums = SixBitEights(8, Byte(12) + 4)},

  {.name = "q5_k", .type = INNERTILE_Q5_K, .values = 256, .bytes = 176,
   .codes = Of(Planes(48, 4, 32, 256), Planes(16, 1, 32, 256)),
   .scale = Half(0), .sub_scales = SixBitEights(4, Byte(12)),
   .minimum = Half(2), .sub_minimums = SixBitEights(8, Byte(12) + 4)},

  {.name = "q6_k", .type = INNERTILE_Q6_K, .values = 256, .bytes = 210,
   .codes = Of(Planes(0, 4, 64, 256), Planes(128, 2, 32, 256)), .code_coding = {-32},
   .scale = Half(208), .sub_scales = Of(EndToEnd(192, 8, 16)), .sub_scale_coding = kSigned},

  {.name = "mxfp4", .type = INNERTILE_MXFP4, .values = 32, .bytes = 17,
   .codes = Of(Planes(1, 4, 16, 32)), .levels = kFp4Levels,
   .scale = Of(EndToEnd(0, 8, 1)), .scale_type = ScaleType::kPowerOfTwo},

  {.name = "iq4_nl", .type = INNERTILE_IQ4_NL, .values = 32, .bytes = 18,
   .codes = Of(Planes(2, 4, 16, 32)), .levels = kIq4Levels,
   .scale = Half(0)},

  {.name = "iq4_xs", .type = INNERTILE_IQ4_XS, .values = 256, .bytes = 136,
   .codes = Of(Planes(8, 4, 16, 256)), .levels = kIq4Levels,
   .scale = Half(0), .sub_scales = Of(EndToEnd(4, 4, 8), EndToEnd(2, 2, 8)),
   .sub_scale_coding = {-32}},

  {.name = "iq3_s", .type = INNERTILE_IQ3_S, .values = 256, .bytes = 110,
   .codes = Of(EndToEnd(2, 8, 64), EndToEnd(66, 1, 64)), .levels = kIq3SLevels,
   .code_book = kIq3SGrid, .signs = Of(EndToEnd(74, 8, 32)),
   .scale = Half(0), .sub_scales = Of(EndToEnd(106, 4, 8)), .sub_scale_coding = kOdd},

  {.name = "iq3_xxs", .type = INNERTILE_IQ3_XXS, .values = 256, .bytes = 98,
   .codes = Of(EndToEnd(2, 8, 64)), .levels = kIq3XxsLevels,
   .code_book = kIq3XxsGrid, .signs = Of(Bits(Byte(66), 7, {4, 7}, {8, 32})),
   .scale = Half(0), .scale_factor = 0.5,
   .sub_scales = Of(Bits(Byte(66) + 28, 4, {8, 32})), .sub_scale_coding = kOdd},

  {.name = "iq2_s", .type = INNERTILE_IQ2_S, .values = 256, .bytes = 82,
   .codes = Of(EndToEnd(2, 8, 32), EndToEnd(66, 2, 32)), .levels = kIq2Levels,
   .code_book = kIq2SGrid, .signs = Of(EndToEnd(34, 8, 32)),
   .scale = Half(0), .scale_factor = 0.125,
   .sub_scales = Of(EndToEnd(74, 4, 16)), .sub_scale_coding = kOdd},

  {.name = "iq2_xs", .type = INNERTILE_IQ2_XS, .values = 256, .bytes = 74,
   .codes = Of(Bits(Byte(2), 9, {32, 16})), .levels = kIq2Levels,
   .code_book = kIq2XsGrid, .signs = Of(Bits(Byte(2) + 9, 7, {32, 16})),
   .scale = Half(0), .scale_factor = 0.125,
   .sub_scales = Of(EndToEnd(66, 4, 16)), .sub_scale_coding = kOdd},

  {.name = "iq2_xxs", .type = INNERTILE_IQ2_XXS, .values = 256, .bytes = 66,
   .codes = Of(Bits(Byte(2), 8, {4, 8}, {8, 64})), .levels = kIq2Levels,
   .code_book = kIq2XxsGrid, .signs = Of(Bits(Byte(6), 7, {4, 7}, {8, 64})),
   .scale = Half(0), .scale_factor = 0.125,
   .sub_scales = Of(Bits(Byte(6) + 28, 4, {8, 64})), .sub_scale_coding = kOdd},

  {.name = "iq1_s", .type = INNERTILE_IQ1_S, .values = 256, .bytes = 50,
   .codes = Of(EndToEnd(2, 8, 32), Bits(Byte(34), 3, {4, 3}, {8, 16})), .levels = kIq1Levels,
   .code_book = kIq1Grid, .shared_signs = Of(Bits(Byte(34) + 15, 1, {8, 16})),
   .scale = Half(0), .scale_factor = 0.125,
   .sub_scales = Of(Bits(Byte(34) + 12, 3, {8, 16})), .sub_scale_coding = kOdd},

  {.name = "iq1_m", .type = INNERTILE_IQ1_M, .values = 256, .bytes = 56,
   .codes = Of(EndToEnd(0, 8, 32), Bits(Byte(32), 3, {32, 4})), .levels = kIq1Levels,
   .code_book = kIq1Grid, .shared_signs = Of(Bits(Byte(32) + 3, 1, {32, 4})),
   .scale = Of(Bits(Byte(49) + 4, 4), Bits(Byte(51) + 4, 4),
               Bits(Byte(53) + 4, 4), Bits(Byte(55) + 4, 4)), .scale_factor = 0.125,
   .sub_scales = Of(Bits(Byte(48), 3, {4, 3}, {4, 16})), .sub_scale_coding = kOdd},

  {.name = "tq1_0", .type = INNERTILE_TQ1_0, .values = 256, .bytes = 54,
   .codes = Of(EndToEnd(0, 8, 52)), .code_coding = {-1},
   .trits = Of(Bits(0, 1, {32, 8}, {5, 1}), FromItem(160, Bits(Byte(32), 1, {16, 8}, {5, 1})),
               FromItem(240, Bits(Byte(48), 1, {4, 8}, {4, 1}))),
   .scale = Half(52)},

  {.name = "tq2_0", .type = INNERTILE_TQ2_0, .values = 256, .bytes = 66,
   .codes = Of(Planes(0, 2, 32, 256)), .code_coding = {-1},
   .scale = Half(64)},

  {.name = "nvfp4", .type = INNERTILE_NVFP4, .values = 64, .bytes = 36,
   .codes = Of(Planes(4, 4, 8, 64)), .levels = kFp4Levels,
   .scale_factor = 0.5, .sub_scales = Of(EndToEnd(0, 8, 4)), .has_e4m3_sub_scales = true},

  {.name = "q1_0", .type = INNERTILE_Q1_0, .values = 128, .bytes = 18,
   .codes = Of(EndToEnd(2, 1, 128)), .code_coding = {.offset = -1, .multiplier = 2},
   .scale = Half(0)},

  {.name = "q2_0", .type = INNERTILE_Q2_0, .values = 64, .bytes = 18,
   .codes = Of(EndToEnd(2, 2, 64)), .code_coding = {-1},
   .scale = Half(0)},
});
// clang-format on

}  // namespace

std::span<const BlockFormat> BlockFormats() { return kFormats; }

}  // namespace innertile
