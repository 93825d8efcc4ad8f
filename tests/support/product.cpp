#include "support/product.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "support/element.h"
#include "support/oracle.h"
#include "support/random.h"

namespace innertile::test {
namespace {

void FillAtRandom(Tensor& tensor, const Case& spec, Random& random) {
  const innertile_type type = tensor.Input().type;
  if (IsInteger(type) && (spec.values == Values::kRandom || spec.types.c == INNERTILE_I32)) {
    tensor.Generate([&] { return static_cast<double>(random.Bits() >> 32); });
  } else if (spec.values == Values::kRandom) {
    tensor.Generate([&] { return random.Real(); });
  } else {
    const int low = type == INNERTILE_U8 ? 0 : -4;
    tensor.Generate([&] { return static_cast<double>(random.Between(low, 4)); });
  }
}

Layout EpilogueLayout(const Case& spec) {
  return {.misalign = spec.c.misalign, .edge = spec.c.edge};
}

Tensor StepMatrix(const Case& spec, const std::optional<Layout>& layout) {
  if (!layout) return {spec.types.c, 0, 0};
  return {spec.types.c, spec.shape.m, spec.shape.n, *layout, spec.batch};
}

std::string PlanOf(const innertile_problem& problem) {
  const char* text = nullptr;
  return innertile_explain(&problem, &text) == INNERTILE_OK ? text : innertile_last_error();
}

}  // namespace

Product::Product(const Case& description)
    : spec(description),
      a(spec.types.a, spec.shape.m, spec.shape.k, spec.a, spec.batch),
      b(spec.types.b, spec.shape.k, spec.shape.n, spec.b, spec.batch),
      c(spec.types.c, spec.shape.m, spec.shape.n, spec.c, spec.batch),
      scale(EpilogueType(spec.types), 1, spec.scale ? spec.shape.n : 0, EpilogueLayout(spec)),
      bias(EpilogueType(spec.types), 1, spec.bias ? spec.shape.n : 0, EpilogueLayout(spec)),
      gate(StepMatrix(spec, spec.gate)),
      residual(StepMatrix(spec, spec.residual)) {
  Random random(spec.seed);
  if (spec.alpha != 0) {
    FillAtRandom(a, spec, random);
    FillAtRandom(b, spec, random);
  }
  if (spec.beta != 0) FillAtRandom(c, spec, random);
  FillAtRandom(scale, spec, random);
  FillAtRandom(bias, spec, random);
  FillAtRandom(gate, spec, random);
  FillAtRandom(residual, spec, random);
}

innertile_packing Product::Packing() const {
  innertile_packing packing = innertile_packing_init();
  packing.k = spec.shape.k;
  packing.n = spec.shape.n;
  packing.b = b.Input();
  packing.matrices = b.stored_matrices();
  packing.matrix_stride = b.matrix_stride();
  packing.threads = spec.threads;
  return packing;
}

innertile_problem Product::Start() {
  if (started_) {
    c.SetBits(initial_bits_);
  } else {
    started_ = true;
    initial_bits_ = c.Bits();
    initial_values_ = c.Values();
  }
  innertile_problem problem = innertile_problem_init();
  problem.m = spec.shape.m;
  problem.n = spec.shape.n;
  problem.k = spec.shape.k;
  problem.a = a.Input();
  problem.c = c.Output();
  if (spec.packed) {
    if (weights == nullptr) weights = (spec.in_place ? InPlace : Pack)(Packing());
    problem.weights = weights.get();
    problem.b.batch_strides = b.matrix_steps().data();
  } else {
    problem.b = b.Input();
  }
  problem.alpha = spec.alpha;
  problem.beta = spec.beta;
  if (spec.scale) problem.scale = scale.Input().data;
  if (spec.bias) problem.bias = bias.Input().data;
  problem.activation = spec.activation;
  if (spec.gate) problem.gate = gate.Input();
  if (spec.residual) problem.residual = residual.Input();
  problem.batch_rank = static_cast<int32_t>(spec.batch.size());
  problem.batch_shape = spec.batch.data();
  problem.threads = spec.threads;
  return problem;
}

testing::AssertionResult Product::IsRight() const {
  const std::vector<Interval> expected =
      Expect(spec, {a.Values(), b.Values(), initial_values_, scale.Values(), bias.Values(),
                    gate.Values(), residual.Values()});
  const std::vector<double> actual = c.Values();
  for (int64_t i = 0; i < std::ssize(actual); ++i) {
    if (expected[i].Holds(actual[i])) continue;
    const int64_t row = i / spec.shape.n;
    return testing::AssertionFailure()
           << "C[" << row / spec.shape.m << "][" << row % spec.shape.m << "][" << i % spec.shape.n
           << "] is " << actual[i] << ", outside [" << expected[i].low << ", " << expected[i].high
           << "]\n"
           << spec;
  }
  if (!c.GapsAreIntact()) return testing::AssertionFailure() << "a gap in C was written\n" << spec;
  return testing::AssertionSuccess();
}

bool Product::IsUntouched() const { return c.Bits() == initial_bits_ && c.GapsAreIntact(); }

testing::AssertionResult Product::Verify() {
  const innertile_problem problem = Start();
  testing::AssertionResult result = Succeeded(Multiply(problem, spec.way));
  if (!result) return result << '\n' << spec;
  result = IsRight();
  if (!result) result << '\n' << PlanOf(problem);
  return result;
}

Bytes Product::ResultBits() {
  if (Multiply(Start(), spec.way) != INNERTILE_OK) throw std::runtime_error(innertile_last_error());
  return c.Bits();
}

testing::AssertionResult Verify(const Case& spec) { return Product(spec).Verify(); }

testing::AssertionResult SameBits(const Bytes& actual, const Bytes& expected) {
  if (actual == expected) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "the first difference is at byte "
         << std::ranges::mismatch(actual, expected).in1 - actual.begin() << " of " << actual.size();
}

}  // namespace innertile::test
