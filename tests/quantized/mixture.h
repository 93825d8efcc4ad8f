// A mixture of experts, and the bits that it must give: those of one plain product, on one thread,
// for each token and slot.
#ifndef INNERTILE_TESTS_QUANTIZED_MIXTURE_H_
#define INNERTILE_TESTS_QUANTIZED_MIXTURE_H_

#include <gtest/gtest.h>

#include <cstdint>

#include "quantized/layer.h"
#include "support/choices.h"

namespace innertile::test {

struct Sizes {
  int64_t tokens = 9;
  int64_t used = 2;
  int64_t a_slots = 1;
  int64_t experts = 4;
  int64_t n = 37;
  int64_t k = 256;
  Layout layout;  // of A, C and the ids
  innertile_type a_type = INNERTILE_F32;
  innertile_type c_type = INNERTILE_F32;
};

// A has a row for each token and slot of A, and C for each token and used slot.
class Mixture {
 public:
  Mixture(const Format& format, const Sizes& sizes);

  Bytes OneAtATime();
  testing::AssertionResult Gives(const Bytes& expected, Way way);
  void ExpectPlainBitsEveryWay();

  [[nodiscard]] bool IsUntouched() const { return c.Bits() == initial_; }

  Layer layer;
  Tensor a;
  Tensor c;
  Tensor ids;
  innertile_routing routing;
  innertile_problem problem;

 private:
  Bytes initial_;
};

// Over format, types, shape, strides, alignment, routing, epilogue, threads and the way in.
testing::AssertionResult AnyLayerKeepsTheContracts(Choices& choose);

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_QUANTIZED_MIXTURE_H_
