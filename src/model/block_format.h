// A block format is data: where the bits of each field are, and what the fields mean.
//
//   weight = scale * sub_scale * level(code) + minimum                   without sub_minimums
//   weight = scale * sub_scale * level(code) - minimum * sub_minimum     with them
//
// An absent factor is 1 and an absent minimum is 0. The repack, its inverse, the decoding and the
// scaling are all generated from this.
#ifndef INNERTILE_MODEL_BLOCK_FORMAT_H_
#define INNERTILE_MODEL_BLOCK_FORMAT_H_

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace innertile {

// An item's number has up to three digits. An axis is one of them: how many values it has, and how
// many bits the item moves for each.
struct Axis {
  int count = 1;
  int bit_stride = 0;
};

// A segment holds some bits of some items of a field. Bits are numbered from the start of the
// block, little-endian.
struct Segment {
  int first_bit = 0;
  int bits = 0;
  std::array<Axis, 3> axes;  // the fastest digit first
  int first_item = 0;
};

// A field is an array of small numbers, its items. Where several segments hold an item, the earlier
// has its lower bits.
struct Field {
  std::array<Segment, 4> segments;

  [[nodiscard]] bool Exists() const { return segments[0].bits != 0; }
  [[nodiscard]] int Items() const;
  [[nodiscard]] int Bits() const;
  [[nodiscard]] std::vector<int> BitsOf(int item) const;  // the lowest first
};

// How a field's bits become a whole number: multiplier * bits + offset.
struct Coding {
  int offset = 0;
  int multiplier = 1;
  bool is_signed = false;
};

enum class ScaleType : uint8_t {
  kF16,
  kPowerOfTwo,  // 2^(byte - 128)
};

struct BlockFormat {
  std::string_view name;
  int32_t type;  // in the C interface
  int values;
  int bytes;

  Field codes;
  Coding code_coding;
  std::span<const int8_t> levels;  // if not empty, 16 levels that take code_coding's place

  // With a code book, a code picks an entry of several digits; a sign adds 8 to a digit, and the
  // digit picks a level. Signs come in eights; where only seven are stored, their parity is even.
  std::span<const uint32_t> code_book;
  Field signs;
  Field shared_signs;  // instead, one for each of a few equal groups of weights

  // With trits, a code is a byte that holds a fraction in base 3, and a weight is one of its
  // digits. This field has a bit for each weight, and bit n of a byte stands for its digit n.
  Field trits;

  Field scale;
  ScaleType scale_type = ScaleType::kF16;
  float scale_factor = 1;  // on the scale, or on float sub-scales
  Field sub_scales;        // one for each group of weights
  Coding sub_scale_coding;
  bool has_e4m3_sub_scales = false;  // floats, whose sign is ignored and whose NaN counts as 0
  Field minimum;                     // f16
  Field sub_minimums;                // one for each group

  // Without sub-scales, a long block still adds up in groups of 32, whose sub-scales are 1.
  [[nodiscard]] int Group() const { return sub_scales.Exists() ? values / sub_scales.Items() : 32; }
  [[nodiscard]] int LowestLevel() const;
  [[nodiscard]] int HighestLevel() const;
};

std::span<const BlockFormat> BlockFormats();
int IndexOf(const BlockFormat& format);

// Whether attention takes keys and values in this format.
inline bool ServesAsCache(const BlockFormat& format) {
  return format.values == 32 && format.scale.Exists();
}

// The result is null for a type that is no format. INNERTILE_I8 gives plain bytes, whose scales,
// one for each column, are kept apart.
const BlockFormat* FindBlockFormat(int32_t type);

}  // namespace innertile

#endif  // INNERTILE_MODEL_BLOCK_FORMAT_H_
