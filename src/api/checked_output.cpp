#include "api/checked_output.h"

#include <cmath>
#include <utility>

#include "api/error.h"
#include "api/weights.h"
#include "model/public_types.h"

namespace innertile {
namespace {

void CheckEpilogue(const innertile_problem& problem, Element c) {
  Require(problem.activation >= 0 && problem.activation <= INNERTILE_ACTIVATION_SILU,
          "activation is ", problem.activation, ", which is no activation");
  if (c != Element::kI32) return;
  Require(problem.activation <= INNERTILE_ACTIVATION_RELU,
          "activation must be ReLU or none for an i32 C; ask for a c.type of f32");
  for (const auto& [name, value] :
       {std::pair("alpha", problem.alpha), std::pair("beta", problem.beta)}) {
    Require(value == std::trunc(value) && value >= INT32_MIN && value <= INT32_MAX, name, " is ",
            value, ", but must be a whole number that fits 32 bits for an i32 C");
  }
}

void CheckFactors(const innertile_problem& problem, Element c) {
  for (const auto& [name, value] : {std::pair("alpha_imaginary", problem.alpha_imaginary),
                                    std::pair("beta_imaginary", problem.beta_imaginary)}) {
    Require(value == 0 || IsComplex(c), name, " is ", value, ", but c.type is ", Name(c));
    Require(value == 0 || problem.real_diagonal == 0, name, " is ", value,
            ", but real_diagonal takes only real factors");
  }
}

void CheckTriangle(const innertile_problem& problem, const Problem& planned) {
  Require(problem.triangle >= INNERTILE_WHOLE && problem.triangle <= INNERTILE_UPPER,
          "triangle is ", problem.triangle, ", which is no triangle");
  if (problem.triangle == INNERTILE_WHOLE) {
    Require(problem.real_diagonal == 0, "real_diagonal is set, but triangle is INNERTILE_WHOLE");
    return;
  }
  Require(problem.m == problem.n, "triangle needs a square C, but m is ", problem.m, " and n is ",
          problem.n);
  const Element c = planned.c.type;
  const bool is_uniform = planned.a.type == c && planned.b.type == c;
  if (problem.weights == nullptr && !(is_uniform && IsFloat(c) && Accumulator(c) == c)) {
    Fail(INNERTILE_UNSUPPORTED, "triangle takes one of f32, f64, c64 and c128 throughout, not ",
         Name(planned.a.type), " by ", Name(planned.b.type), " into ", Name(c));
  }
}

View CheckedMatrix(const innertile_problem& problem, size_t step) {
  const innertile_input& matrix = MatrixOf(problem, step);
  if (matrix.data == nullptr) return {};
  const std::string_view name = kMatrixSteps[step].name;
  const char* type = innertile_type_name(matrix.type);
  Require(type != nullptr, name, ".type is ", matrix.type, ", which is no type");
  if (matrix.type != problem.c.type) {
    Fail(INNERTILE_UNSUPPORTED, name, ".type is ", type, ", but must be c.type, which is ",
         innertile_type_name(problem.c.type));
  }
  // The stride of a single element may be anything.
  return {ElementOf(matrix.type), problem.m > 1 ? matrix.row_stride : 0,
          problem.n > 1 ? matrix.column_stride : 0};
}

void RequireOnlyFactors(const innertile_problem& problem, std::string_view kind) {
  const auto refuse_if = [&](bool is_given, std::string_view name) {
    if (is_given) Fail(INNERTILE_UNSUPPORTED, kind, " takes no ", name);
  };
  refuse_if(problem.weights != nullptr, "weights");
  refuse_if(problem.scale != nullptr, "scale");
  refuse_if(problem.bias != nullptr, "bias");
  refuse_if(problem.activation != INNERTILE_ACTIVATION_NONE, "activation");
  for (size_t step = 0; step < kMatrixSteps.size(); ++step) {
    refuse_if(MatrixOf(problem, step).data != nullptr, kMatrixSteps[step].name);
  }
}

}  // namespace

void CheckOutput(const innertile_problem& problem, Problem& planned) {
  const Element c = planned.c.type;
  CheckEpilogue(problem, c);
  CheckFactors(problem, c);
  CheckTriangle(problem, planned);
  planned.triangle = static_cast<Triangle>(problem.triangle);
  if (IsComplex(c) || planned.triangle != Triangle::kWhole) {
    RequireOnlyFactors(problem, IsComplex(c) ? "a complex product" : "a triangle");
  }
  const innertile_weights* weights = problem.weights;
  planned.steps = {
      .has_alpha = problem.alpha != 1 && planned.k > 0,
      .has_beta = problem.beta != 0 || problem.beta_imaginary != 0,
      .has_complex_beta = problem.beta_imaginary != 0,
      .has_scale = problem.scale != nullptr || (weights != nullptr && weights->scale != nullptr),
      .has_bias = problem.bias != nullptr,
      .activation = static_cast<Activation>(problem.activation),
      .clears_imaginary_diagonal = problem.real_diagonal != 0 && IsComplex(c)};
  for (size_t step = 0; step < kMatrixSteps.size(); ++step) {
    planned.steps.matrices[step] = CheckedMatrix(problem, step);
  }
}

}  // namespace innertile
