#include "runtime/attention/visible_keys.h"

#include <cstdint>
#include <cstring>

namespace innertile {
namespace {

template <typename Bits, int64_t kCount>
bool AllAre(Bits hidden, const std::byte* entries) {
  Bits differences = 0;
  for (int64_t i = 0; i < kCount; ++i) {
    Bits bits;
    std::memcpy(&bits, entries + i * sizeof bits, sizeof bits);
    differences |= bits ^ hidden;
  }
  return differences == 0;
}

// Drops hidden keys from one end, in runs of kCount.
template <typename Bits, int64_t kCount>
void Drop(const std::byte* row, int64_t stride, Bits hidden, bool at_end, Range& keys) {
  while (keys.Size() >= kCount &&
         AllAre<Bits, kCount>(hidden, row + (at_end ? keys.end - kCount : keys.begin) * stride)) {
    at_end ? keys.end -= kCount : keys.begin += kCount;
  }
}

template <typename Bits>
Range Trim(const std::byte* row, int64_t stride, Range keys, Bits hidden) {
  for (const bool at_end : {false, true}) {
    if (keys.Size() <= 0) break;
    if (!AllAre<Bits, 1>(hidden, row + (at_end ? keys.end - 1 : keys.begin) * stride)) continue;
    if (stride == sizeof(Bits)) {
      Drop<Bits, 2 * kCacheLine / sizeof(Bits)>(row, stride, hidden, at_end, keys);
      Drop<Bits, 8>(row, stride, hidden, at_end, keys);
    }
    Drop<Bits, 1>(row, stride, hidden, at_end, keys);
  }
  return keys;
}

}  // namespace

Range VisibleKeys(const HeadsView& mask, const std::byte* row, Range keys) {
  const int64_t stride = mask.column_stride;
  switch (mask.type) {
    case Element::kU8:
      return Trim<uint8_t>(row, stride, keys, 0);
    case Element::kF16:  // minus infinity, as are the next two
      return Trim<uint16_t>(row, stride, keys, 0xfc00);
    case Element::kBF16:
      return Trim<uint16_t>(row, stride, keys, 0xff80);
    case Element::kF32:
      return Trim<uint32_t>(row, stride, keys, 0xff800000);
    default:
      return keys;
  }
}

}  // namespace innertile
