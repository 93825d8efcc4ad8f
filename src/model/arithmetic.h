// These helpers round sizes, which must not be negative, and make ranges of them.
#ifndef INNERTILE_MODEL_ARITHMETIC_H_
#define INNERTILE_MODEL_ARITHMETIC_H_

#include <bit>
#include <cstdint>

namespace innertile {

inline constexpr int64_t kCacheLine = 64;
inline constexpr int64_t kKiB = 1024;
inline constexpr int64_t kMiB = 1024 * kKiB;

constexpr int64_t CeilDiv(int64_t value, int64_t unit) { return (value + unit - 1) / unit; }
constexpr int64_t RoundUp(int64_t value, int64_t unit) { return CeilDiv(value, unit) * unit; }
constexpr int64_t RoundDown(int64_t value, int64_t unit) { return value / unit * unit; }

constexpr double Real(int64_t value) { return static_cast<double>(value); }

constexpr int Log2(int power_of_two) { return std::countr_zero<unsigned>(power_of_two); }

// The size, a multiple of `unit`, of the fewest near-equal parts of `total` that respect `limit`.
constexpr int64_t EvenPart(int64_t total, int64_t limit, int64_t unit) {
  const int64_t most = limit < unit ? unit : RoundDown(limit, unit);
  if (total <= most) return RoundUp(total < 1 ? 1 : total, unit);
  return RoundUp(CeilDiv(total, CeilDiv(total, most)), unit);
}

// A pitch is an odd number of cache lines, so that neighbouring rows fall in different sets of a
// cache.
constexpr int64_t Pitch(int64_t bytes) { return (CeilDiv(bytes, kCacheLine) | 1) * kCacheLine; }

struct Range {
  int64_t begin;
  int64_t end;

  [[nodiscard]] constexpr int64_t Size() const { return end - begin; }
};

// The range has `size` values from `begin` on, but stops at `end`.
constexpr Range RangeFrom(int64_t begin, int64_t size, int64_t end) {
  return {begin, begin + size < end ? begin + size : end};
}

}  // namespace innertile

#endif  // INNERTILE_MODEL_ARITHMETIC_H_
