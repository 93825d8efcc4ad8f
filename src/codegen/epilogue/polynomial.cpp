#include "codegen/epilogue/polynomial.h"

#include <cmath>
#include <numbers>

namespace innertile {

using ir::Value;

Coefficients Interpolate(int terms, const std::function<long double(long double)>& function) {
  Coefficients result(terms);
  Coefficients previous(terms + 1);
  Coefficients chebyshev(terms + 1);
  chebyshev[0] = 1;
  for (int degree = 0; degree < terms; ++degree) {
    long double weight = 0;
    for (int point = 0; point < terms; ++point) {
      const long double angle = std::numbers::pi_v<long double> * (point + 0.5L) / terms;
      weight += function(std::cos(angle)) * std::cos(degree * angle);
    }
    const long double twice = degree == 0 ? 1 : 2;
    Coefficients next(terms + 1);
    for (int power = 0; power < terms; ++power) {
      result[power] += twice * weight / terms * chebyshev[power];
      next[power + 1] = twice * chebyshev[power];
      next[power] -= previous[power];
    }
    previous = chebyshev;
    chebyshev = next;
  }
  return result;
}

Value Polynomial(const Machine& machine, Value x, const Coefficients& coefficients) {
  Value sum = Constant(x.GetType(), static_cast<double>(coefficients.back()));
  for (size_t power = coefficients.size() - 1; power-- > 0;) {
    sum = MultiplyAdd(machine, sum, x, static_cast<double>(coefficients[power]));
  }
  return sum;
}

}  // namespace innertile
