// Seeded random numbers that are the same with every standard library, and cheap to start.
#ifndef INNERTILE_TESTS_SUPPORT_RANDOM_H_
#define INNERTILE_TESTS_SUPPORT_RANDOM_H_

#include <cstdint>

namespace innertile::test {

// Steele, Lea and Flood's SplitMix64.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Bits() {
    state_ += 0x9E3779B97F4A7C15;
    uint64_t bits = (state_ ^ (state_ >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
  }

  // Both ends included, and less than 2^32 apart.
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(((Bits() >> 32) * (high - low + 1)) >> 32);
  }

  // From -1 to 1.
  double Real() { return static_cast<double>(static_cast<int64_t>(Bits())) * 0x1p-63; }

 private:
  uint64_t state_;
};

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_SUPPORT_RANDOM_H_
