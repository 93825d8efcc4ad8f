#include "api/composed_checks.h"

#include <utility>

#include "api/error.h"

namespace innertile {
namespace {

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

}  // namespace

void CheckComposition(const innertile_problem& problem, Problem& planned) {
  CheckFactors(problem, planned.c.type);
  CheckTriangle(problem, planned);
  planned.conjugates_a = problem.conjugate_a != 0;
  planned.conjugates_b = problem.conjugate_b != 0;
  planned.triangle = static_cast<Triangle>(problem.triangle);
  planned.has_real_diagonal = problem.real_diagonal != 0;
  if (!planned.IsComposed()) return;
  for (const auto& [name, is_given] :
       {std::pair("weights", problem.weights != nullptr),
        std::pair("scale", problem.scale != nullptr), std::pair("bias", problem.bias != nullptr),
        std::pair("activation", problem.activation != INNERTILE_ACTIVATION_NONE)}) {
    if (!is_given) continue;
    Fail(INNERTILE_UNSUPPORTED, IsComplex(planned.c.type) ? "a complex product" : "a triangle",
         " takes no ", name);
  }
}

}  // namespace innertile
