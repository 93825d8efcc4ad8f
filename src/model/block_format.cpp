#include "model/block_format.h"

#include <algorithm>

namespace innertile {
namespace {

int EndItem(const Piece& piece) {
  return piece.first_item + piece.axes[0].count * piece.axes[1].count * piece.axes[2].count;
}

}  // namespace

int Field::Items() const {
  int items = 0;
  for (const Piece& piece : pieces) {
    if (piece.bits != 0) items = std::max(items, EndItem(piece));
  }
  return items;
}

int Field::Bits() const {
  int bits = 0;
  for (const Piece& piece : pieces) {
    if (piece.first_item == 0) bits += piece.bits;
  }
  return bits;
}

std::vector<int> Field::BitsOf(int item) const {
  std::vector<int> positions;
  for (const Piece& piece : pieces) {
    if (item < piece.first_item || item >= EndItem(piece)) continue;
    int position = piece.first_bit;
    int digits = item - piece.first_item;
    for (const Axis& axis : piece.axes) {
      position += digits % axis.count * axis.bit_stride;
      digits /= axis.count;
    }
    for (int bit = 0; bit < piece.bits; ++bit) positions.push_back(position + bit);
  }
  return positions;
}

int BlockFormat::LowestLevel() const {
  if (!levels.empty()) return std::ranges::min(levels);
  return code_coding.is_signed ? -(1 << (codes.Bits() - 1)) : code_coding.offset;
}

int BlockFormat::HighestLevel() const {
  if (!levels.empty()) return std::ranges::max(levels);
  return LowestLevel() + code_coding.multiplier * (trits.Exists() ? 2 : (1 << codes.Bits()) - 1);
}

int IndexOf(const BlockFormat& format) { return static_cast<int>(&format - BlockFormats().data()); }

const BlockFormat* FindBlockFormat(int32_t type) {
  const auto found = std::ranges::find(BlockFormats(), type, &BlockFormat::type);
  return found == BlockFormats().end() ? nullptr : &*found;
}

}  // namespace innertile
