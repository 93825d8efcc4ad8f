// A test case as a value: everything that decides a product, and how it is run.
#ifndef INNERTILE_TESTS_SUPPORT_CASE_H_
#define INNERTILE_TESTS_SUPPORT_CASE_H_

#include <gtest/gtest.h>

#include <cstdint>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "innertile/innertile.h"
#include "support/tensor.h"
#include "support/ways.h"

namespace innertile::test {

struct Types {
  innertile_type a = INNERTILE_F32;
  innertile_type b = INNERTILE_F32;
  innertile_type c = INNERTILE_F32;
};

// Every dense combination in the table of innertile.h.
std::vector<Types> AllTypes();
// One combination for each kind of kernel, and between them every type of C.
std::vector<Types> KernelTypes();
// The type of scale and bias.
innertile_type EpilogueType(const Types& types);

struct Shape {
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
};

// One shape for each kind of plan: small, tiled, narrow M, narrow N, and a long K.
std::vector<Shape> PlanShapes();

enum class Values : uint8_t {
  // Nothing is rounded before C: small whole numbers, or the whole range for an i32 C.
  kExact,
  // Floats with full fractions, and integers over their whole range.
  kRandom,
};

struct Case {
  Types types;
  Shape shape;
  Layout a;
  Layout b;
  Layout c;
  std::vector<int64_t> batch;
  double alpha = 1;
  double beta = 0;
  bool scale = false;
  bool bias = false;
  innertile_activation activation = INNERTILE_ACTIVATION_NONE;
  std::optional<Layout> gate;
  std::optional<Layout> residual;
  bool packed = false;
  bool in_place = false;  // with `packed`: the weights are not copied
  int32_t threads = 0;
  Way way = Way::kMatmul;
  Values values = Values::kExact;
  uint64_t seed = 1;
};

// Adds alpha, beta, scale, bias and ReLU, with values that keep exact cases exact.
Case WithEpilogue(Case spec);
// Adds a gate and a residual, laid out as C is and the other way round.
Case WithMatrices(Case spec);
// Bits 0, 1 and 2 transpose A, B and C.
Case WithTransposes(Case spec, int bits);
Case WithEdge(Case spec, Edge edge);

std::ostream& operator<<(std::ostream& out, const Types& types);
std::ostream& operator<<(std::ostream& out, const Shape& shape);
std::ostream& operator<<(std::ostream& out, const Case& spec);

// For suites that run once for each combination of types.
using TypesTest = testing::TestWithParam<Types>;

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_SUPPORT_CASE_H_
