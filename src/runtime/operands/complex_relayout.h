// A complex product is a real one of twice the depth and twice the columns (Van Zee's 1m method).
// The lhs and the result keep their (real, imaginary) pairs, and each number b of the rhs is staged
// as two steps, b and i·b:
//
//   [ar ai] · |  br  bi |  =  [ar·br − ai·bi   ar·bi + ai·br]
//             | −bi  br |
//
// These are the four products of the definition, so no accuracy is lost.
#ifndef INNERTILE_RUNTIME_COMPLEX_RELAYOUT_H_
#define INNERTILE_RUNTIME_COMPLEX_RELAYOUT_H_

#include <cstddef>
#include <cstdint>

#include "plan/composed_plan.h"
#include "runtime/operands/numbers.h"

namespace innertile {

// Stages part of the plan's rhs, times `factor`, in panels whose last vector is padded with zeros.
// Both operands' conjugates are taken here: the lhs's makes the second step −i·b.
template <typename N>
void StageComplexPanels(const ComposedPlan& plan, const std::byte* first, int64_t depth,
                        int64_t width, Complex factor, std::byte* to);

// Stages part of the plan's lhs, of c128, in plain rows. No generated relayout moves 16-byte units.
void StageWideRows(const ComposedPlan& plan, const std::byte* first, int64_t depth, int64_t rows,
                   std::byte* to);

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_COMPLEX_RELAYOUT_H_
