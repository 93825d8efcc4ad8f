// A case made real: its operands in guarded memory, ready to run and to hold against the oracle.
#ifndef INNERTILE_TESTS_SUPPORT_PRODUCT_H_
#define INNERTILE_TESTS_SUPPORT_PRODUCT_H_

#include <gtest/gtest.h>

#include <vector>

#include "innertile/innertile.h"
#include "support/case.h"
#include "support/tensor.h"
#include "support/ways.h"

namespace innertile::test {

// Operands that the product must not read (C with beta = 0, A and B with alpha = 0) hold poison.
class Product {
 public:
  explicit Product(const Case& description);

  [[nodiscard]] innertile_packing Packing() const;

  // The first call takes C as it then stands for the start of every run, and packs B if the case
  // says so. Set any special values before it. Later calls put C back.
  innertile_problem Start();

  // Whether C is right, and the gaps in it untouched.
  [[nodiscard]] testing::AssertionResult IsRight() const;
  [[nodiscard]] bool IsUntouched() const;

  // Starts, multiplies and checks.
  testing::AssertionResult Verify();
  // Starts, multiplies and returns the bits of C. Throws if the library refuses.
  Bytes ResultBits();

  Case spec;
  Tensor a;
  Tensor b;
  Tensor c;
  Tensor scale;
  Tensor bias;
  Tensor gate;
  Tensor residual;
  PackedWeights weights = {nullptr, innertile_weights_free};

 private:
  bool started_ = false;
  Bytes initial_bits_;
  std::vector<double> initial_values_;
};

testing::AssertionResult Verify(const Case& spec);

// Says where two results first differ, rather than printing them.
testing::AssertionResult SameBits(const Bytes& actual, const Bytes& expected);

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_SUPPORT_PRODUCT_H_
