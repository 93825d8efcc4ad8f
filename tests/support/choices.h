// Where a random case gets its decisions: from RapidCheck, which can shrink them, or from a seed.
#ifndef INNERTILE_TESTS_SUPPORT_CHOICES_H_
#define INNERTILE_TESTS_SUPPORT_CHOICES_H_

#include <cstdint>
#include <functional>
#include <iterator>
#include <utility>

#include "support/random.h"

namespace innertile::test {

// The first or lowest value of each choice is the plainest.
class Choices {
 public:
  explicit Choices(std::function<int64_t(int64_t, int64_t)> between)
      : between_(std::move(between)) {}
  explicit Choices(uint64_t seed)
      : between_([random = Random(seed)](int64_t low, int64_t high) mutable {
          return random.Between(low, high);
        }) {}

  // Both ends included.
  int64_t Between(int64_t low, int64_t high) { return between_(low, high); }
  bool OneIn(int64_t n) { return Between(1, n) == n; }

  template <typename Options>
  auto OneOf(const Options& options) {
    return options[Between(0, std::ssize(options) - 1)];
  }

 private:
  std::function<int64_t(int64_t, int64_t)> between_;
};

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_SUPPORT_CHOICES_H_
