// Polynomials that stand in for smooth functions. They are fitted as the code is generated.
#ifndef INNERTILE_CODEGEN_EPILOGUE_POLYNOMIAL_H_
#define INNERTILE_CODEGEN_EPILOGUE_POLYNOMIAL_H_

#include <functional>
#include <vector>

#include "codegen/ir/vectors.h"

namespace innertile {

using Coefficients = std::vector<long double>;  // the lowest power first

// The polynomial through `function` at the Chebyshev points of [-1, 1].
Coefficients Interpolate(int terms, const std::function<long double(long double)>& function);

ir::Value Polynomial(const Machine& machine, ir::Value x, const Coefficients& coefficients);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_EPILOGUE_POLYNOMIAL_H_
