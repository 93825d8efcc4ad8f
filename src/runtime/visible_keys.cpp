#include "runtime/visible_keys.h"

#include <cstdint>
#include <cstring>

namespace innertile {
namespace {

template <typename Bits>
Range Trim(const std::byte* row, int64_t stride, Range keys, Bits hidden) {
  const auto differs = [&](const std::byte* entry) {
    Bits bits;
    std::memcpy(&bits, entry, sizeof bits);
    return static_cast<Bits>(bits ^ hidden);
  };
  constexpr int64_t kRun = 2 * kCacheLine / sizeof(Bits);
  const auto hides_run = [&](int64_t first) {
    if (stride != sizeof(Bits) || keys.Size() < kRun) return false;
    Bits any = 0;
    for (int64_t key = 0; key < kRun; ++key)
      any |= differs(row + (first + key) * int64_t{sizeof(Bits)});
    return any == 0;
  };
  const auto hides = [&](int64_t key) {
    return keys.Size() > 0 && differs(row + key * stride) == 0;
  };
  if (hides(keys.begin)) {
    while (hides_run(keys.begin)) keys.begin += kRun;
    while (hides(keys.begin)) ++keys.begin;
  }
  if (hides(keys.end - 1)) {
    while (hides_run(keys.end - kRun)) keys.end -= kRun;
    while (hides(keys.end - 1)) --keys.end;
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
