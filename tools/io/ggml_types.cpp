#include "io/ggml_types.h"

#include <algorithm>
#include <array>

#include "model/block_format.h"

namespace innertile::io {
namespace {

// The C interface numbers a block format by adding this to its number in GGUF files.
constexpr int64_t kFirstBlockFormat = 256;

// These are the types that are no block format of Innertile's. Numbers 4, 5, 31 to 33 and 36 to 38
// are retired from ggml, but old files still hold them.
constexpr auto kOtherTypes = std::to_array<GgmlType>({
    {0, "f32", 1, 4, INNERTILE_F32},
    {1, "f16", 1, 2, INNERTILE_F16},
    {4, "q4_2", 16, 10},
    {5, "q4_3", 16, 12},
    {9, "q8_1", 32, 36},
    {15, "q8_k", 256, 292},
    {24, "i8", 1, 1, INNERTILE_I8},
    {25, "i16", 1, 2, INNERTILE_I16},
    {26, "i32", 1, 4, INNERTILE_I32},
    {27, "i64", 1, 8},
    {28, "f64", 1, 8, INNERTILE_F64},
    {30, "bf16", 1, 2, INNERTILE_BF16},
    {31, "q4_0_4_4", 32, 18},
    {32, "q4_0_4_8", 32, 18},
    {33, "q4_0_8_8", 32, 18},
    {36, "iq4_nl_4_4", 32, 18},
    {37, "iq4_nl_4_8", 32, 18},
    {38, "iq4_nl_8_8", 32, 18},
    {43, "f8_e4m3", 1, 1, INNERTILE_F8_E4M3},
});

}  // namespace

std::optional<GgmlType> FindGgmlType(uint32_t number) {
  const auto* other = std::ranges::find(kOtherTypes, number, &GgmlType::number);
  if (other != kOtherTypes.end()) return *other;
  for (const BlockFormat& format : BlockFormats()) {
    if (format.type != kFirstBlockFormat + number) continue;
    return GgmlType{number, format.name, format.values, format.bytes, format.type};
  }
  return std::nullopt;
}

}  // namespace innertile::io
