// Where each bit of a block goes when it is packed, and code that moves bits about.
//
// A column's header, and each of its slices, is a string of bits. A vector holds the same 32 bits
// of the strings of all its columns; a string's last bytes come as 16-bit and 8-bit lanes.
//
//   [header: word 0, word 1, ...][slice 0: word 0, word 1, ...][slice 1: ...]
//   where a word is [vector 0: column 0, column 1, ...][vector 1: ...]
#ifndef INNERTILE_CODEGEN_QUANTIZED_PACKED_BITS_H_
#define INNERTILE_CODEGEN_QUANTIZED_PACKED_BITS_H_

#include <array>
#include <functional>
#include <utility>
#include <vector>

#include "codegen/ir/ir.h"
#include "model/block_scheme.h"

namespace innertile {

// Walks the packed blocks of a matrix through their planes.
class PlaneCursor {
 public:
  // `position` points to a PlanePosition.
  PlaneCursor(ir::Value position, const BlockFormat& format, int panel_width);

  // Gives the address of the current block, and moves on to the next.
  [[nodiscard]] ir::Value Take(ir::Value matrix) const;

 private:
  ir::Value position_;
  ir::Variable cell_;
  int cell_bytes_;
};

inline constexpr int kNoBit = -1;

// A string has, for each position, the bit of the public block that is there, or kNoBit.
using BitString = std::vector<int>;
using WordBits = std::array<int, 32>;

BitString HeaderString(const BlockFormat& format);
BitString SliceString(const BlockFormat& format, int slice);

// A slice's signs are one word for each 32 weights, placed so that one shift and one mask give the
// signs of eight weights, each at the top of its own four bits.
constexpr int SignPosition(int weight) { return weight % 4 * 8 + weight % 8 / 4 * 4 + weight / 8; }

// The bit of the public block that holds a weight's sign; kNoBit where parity implies it.
int SignBit(const BlockFormat& format, int weight);

struct Word {
  int first_bit;
  int bits;  // 32, 16 or 8
};
std::vector<Word> WordsOf(const BitString& string);

// A loaded word is zero-extended to 32-bit lanes. `string` is the address of the string's first
// word.
ir::Value LoadWord(ir::Value string, Word word, int vector, int lanes);
void StoreWord(ir::Value value, ir::Value string, Word word, int vector);

// A bit's place is the number of a word, and a position in that word.
using BitPlace = std::pair<int, int>;
BitPlace PlaceInString(const BitString& string, int bit);

// Exchanges the bits under `mask` with those `distance` above them.
ir::Value SwapBits(ir::Value word, int distance, int64_t mask);

// Gives 32-bit lanes whose bit i is `wanted[i]`, or zero for kNoBit. Bits that move by the same
// distance from the same word share one shift and one mask.
ir::Value MoveBits(const WordBits& wanted, const std::function<BitPlace(int)>& place_of,
                   const std::function<ir::Value(int)>& word);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_QUANTIZED_PACKED_BITS_H_
