// Packs plain operands once for all threads, as plan/sharing.h lays them out.
#ifndef INNERTILE_RUNTIME_SHARED_OPERANDS_H_
#define INNERTILE_RUNTIME_SHARED_OPERANDS_H_

#include <cstddef>

#include "runtime/routine.h"

namespace innertile {

void PackLhsPieces(const Routine& routine, Range pieces, const std::byte* lhs, std::byte* packed);
void PackRhsPieces(const Routine& routine, Range pieces, const std::byte* rhs, std::byte* packed);

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_SHARED_OPERANDS_H_
