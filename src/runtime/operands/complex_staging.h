// Staging makes a complex product a real one, so no kernel knows of complex numbers. In the usual
// way (Van Zee's 1m method), the lhs and the result keep their (real, imaginary) pairs, and each
// number b of the rhs becomes two steps, b and i·b:
//
//   [xr xi] · |  br  bi |  =  [xr·br − xi·bi   xr·bi + xi·br]
//             | −bi  br |
//
// These are the four products of the definition, so no accuracy is lost. For a Fold, the rhs stays
// as it is, and each number x of the lhs becomes two rows:
//
//   Fold::kRows  | xr |      Fold::kDots  | xr −xi |
//                | xi |                   | xi  xr |
#ifndef INNERTILE_RUNTIME_OPERANDS_COMPLEX_STAGING_H_
#define INNERTILE_RUNTIME_OPERANDS_COMPLEX_STAGING_H_

#include <cstddef>
#include <cstdint>

#include "plan/storage.h"
#include "runtime/operands/storage_code.h"

namespace innertile {

// Stages `numbers`, which counts complex numbers. Panels are padded with zeros to whole vectors.
void StageComplex(const Operand& operand, const StagingCode& code, const std::byte* first,
                  Extent numbers, std::byte* to, int64_t pitch);

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_OPERANDS_COMPLEX_STAGING_H_
