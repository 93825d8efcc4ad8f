#include "model/block_format.h"

#include <algorithm>

namespace innertile {
namespace {

int EndItem(const Segment& segment) {
  return segment.first_item + segment.axes[0].count * segment.axes[1].count * segment.axes[2].count;
}

}  // namespace

int Field::Items() const {
  int items = 0;
  for (const Segment& segment : segments) {
    if (segment.bits != 0) items = std::max(items, EndItem(segment));
  }
  return items;
}

int Field::Bits() const {
  int bits = 0;
  for (const Segment& segment : segments) {
    if (segment.first_item == 0) bits += segment.bits;
  }
  return bits;
}

std::vector<int> Field::BitsOf(int item) const {
  std::vector<int> positions;
  for (const Segment& segment : segments) {
    if (item < segment.first_item || item >= EndItem(segment)) continue;
    int position = segment.first_bit;
    int digits = item - segment.first_item;
    for (const Axis& axis : segment.axes) {
      position += digits % axis.count * axis.bit_stride;
      digits /= axis.count;
    }
    for (int bit = 0; bit < segment.bits; ++bit) positions.push_back(position + bit);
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
