#include "codegen/quantized/packed_bits.h"

#include <algorithm>
#include <map>
#include <stdexcept>
#include "codegen/ir/vectors.h"
#include "model/arithmetic.h"
#include "model/kernel_abi.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

// Each item goes to the first free positions.
void Fill(BitString& string, const Field& field, int part, int parts) {
  const int items = field.Items() / parts;
  for (int item = part * items; item < (part + 1) * items; ++item) {
    for (const int bit : field.BitsOf(item)) *std::ranges::find(string, kNoBit) = bit;
  }
}

// 32 codes of b bits take b words. Each byte of a word holds whole codes while they fit, since one
// mask frees those; the other codes are spread over the bits that are left.
void PlaceCodes(BitString& string, const Field& codes, int first_code, int first_position) {
  const int bits = codes.Bits();
  const int whole = 8 / bits;
  std::vector<int> positions;
  for (const auto& [begin, end] : {std::pair(0, whole * bits), std::pair(whole * bits, 8)}) {
    for (int word = 0; word < bits; ++word) {
      for (int bit = begin; bit < end; ++bit) positions.push_back(32 * word + bit);
    }
  }
  for (int code = 0; code < 32; ++code) {
    const std::vector<int> source = codes.BitsOf(first_code + code);
    for (int bit = 0; bit < bits; ++bit) {
      const int position = positions[code / kStepValues * bits + bit] + code % kStepValues * 8;
      string[first_position + position] = source[bit];
    }
  }
}

void PlaceSigns(BitString& string, const BlockFormat& format, int first_weight,
                int first_position) {
  for (int weight = 0; weight < 32; ++weight) {
    string[first_position + SignPosition(weight)] = SignBit(format, first_weight + weight);
  }
}

Value MoveMasked(Value word, int distance, int64_t mask) {
  // Where bytes can be shifted one by one, the top of each needs no mask.
  if (CurrentArchitecture().shifts_bytes && distance < 0 && distance > -8 &&
      mask == int64_t{0x01010101} * (0xff >> -distance)) {
    return Reinterpret(Reinterpret(word, kI8) >> -distance, kI32);
  }
  return (distance >= 0 ? word << distance : word >> -distance) & mask;
}

Value WordAddress(Value string, Word word, int vector, int lanes) {
  return string + (word.first_bit * kBlockPanelVectors + vector * word.bits) / 8 * lanes;
}

}  // namespace

PlaneCursor::PlaneCursor(Value position, const BlockFormat& format, int panel_width)
    : position_(position),
      cell_(INNERTILE_FIELD(kI64, position, PlanePosition, cell)),
      cell_bytes_(PackedBlockOf(format).bytes * panel_width) {}

Value PlaneCursor::Take(Value matrix) const {
  const Value cell = *cell_;
  cell_.Add(1);
  const Value plane_bytes = INNERTILE_FIELD(kI64, position_, PlanePosition, plane_bytes);
  const Value log2_planes = INNERTILE_FIELD(kI64, position_, PlanePosition, log2_planes);
  const Value place = cell >> log2_planes;
  return Opaque(matrix + (cell - (place << log2_planes)) * plane_bytes + place * cell_bytes_);
}

int SignBit(const BlockFormat& format, int weight) {
  const std::vector<int> eight = format.signs.BitsOf(weight / 8);
  return weight % 8 < std::ssize(eight) ? eight[weight % 8] : kNoBit;
}

BitString HeaderString(const BlockFormat& format) {
  BitString string(8L * PackedBlockOf(format).header_bytes, kNoBit);
  for (const Field* field : {&format.scale, &format.minimum, &format.sub_minimums}) {
    Fill(string, *field, 0, 1);
  }
  return string;
}

BitString SliceString(const BlockFormat& format, int slice) {
  const PackedBlock packed = PackedBlockOf(format);
  const int slices = format.values / packed.slice_values;
  BitString string(8L * packed.slice_bytes, kNoBit);
  const bool has_code_for_each = format.codes.Items() == format.values;
  for (int offset = 0; offset < packed.slice_values; offset += 32) {
    const int weight = slice * packed.slice_values + offset;
    if (has_code_for_each) PlaceCodes(string, format.codes, weight, offset * format.codes.Bits());
    if (format.signs.Exists()) PlaceSigns(string, format, weight, offset);
  }
  Fill(string, format.sub_scales, slice, slices);
  Fill(string, format.shared_signs, slice, slices);
  if (!has_code_for_each) Fill(string, format.codes, slice, slices);
  return string;
}

std::vector<Word> WordsOf(const BitString& string) {
  std::vector<Word> words;
  int position = 0;
  for (const int bits : {32, 16, 8}) {
    for (; position + bits <= std::ssize(string); position += bits) {
      words.push_back({position, bits});
    }
  }
  return words;
}

Value LoadWord(Value string, Word word, int vector, int lanes) {
  return UnsignedCast(
      Load({Kind::kInteger, word.bits, lanes}, WordAddress(string, word, vector, lanes)), kI32);
}

void StoreWord(Value value, Value string, Word word, int vector) {
  Store(UnsignedCast(value, {Kind::kInteger, word.bits}),
        WordAddress(string, word, vector, value.Lanes()));
}

BitPlace PlaceInString(const BitString& string, int bit) {
  const auto position = static_cast<int>(std::ranges::find(string, bit) - string.begin());
  int number = 0;
  for (const Word word : WordsOf(string)) {
    if (position < word.first_bit + word.bits) return {number, position - word.first_bit};
    ++number;
  }
  throw std::logic_error("a bit of the block is in none of its format's fields");
}

Value SwapBits(Value word, int distance, int64_t mask) {
  const Value differing = (word ^ (word >> distance)) & mask;
  return word ^ differing ^ (differing << distance);
}

Value MoveBits(const WordBits& wanted, const std::function<BitPlace(int)>& place_of,
               const std::function<Value(int)>& word) {
  std::map<std::pair<int, int>, int64_t> masks;  // by word and distance
  for (int bit = 0; bit < 32; ++bit) {
    if (wanted[bit] == kNoBit) continue;
    const auto [number, place] = place_of(wanted[bit]);
    masks[{number, bit - place}] |= int64_t{1} << bit;
  }
  Value result;
  for (const auto& [move, mask] : masks) {
    const auto [number, distance] = move;
    const Value moved = MoveMasked(word(number), distance, mask);
    result = result.Exists() ? result | moved : moved;
  }
  return result;
}

}  // namespace innertile
