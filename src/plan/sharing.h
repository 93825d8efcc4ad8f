// Among many threads, several would pack the same block of a plain operand, each for itself. They
// can instead pack all of it once, together, in the first stage of the job. That changes only where
// kernels find their operands, and so no bit of the result.
#ifndef INNERTILE_PLAN_SHARING_H_
#define INNERTILE_PLAN_SHARING_H_

#include <cstdint>
#include <optional>

#include "plan/plan.h"

namespace innertile {

// The same plan with these operands shared, if it packs them and they fit in MostSharedOperands().
std::optional<Plan> WithSharing(Plan plan, const Problem& problem, bool lhs, bool rhs);

// Holds for every smaller M too.
int64_t MostSharedOperands(const Problem& problem);

// The shared rhs is [depth block][panel], and a piece of it is one panel of one block.
int64_t RhsPieces(const Plan& plan);
int64_t SharedRhsBytes(const Plan& plan);
int64_t SharedPanelOffset(const Plan& plan, int64_t k, int64_t column);

// The shared lhs is whole rows, and a piece of it is `lhs_pack_rows` of them, this deep. So each
// piece ends on a cache line, as the stores of a relayout do.
inline constexpr int64_t kLhsPieceDepth = 512;
int64_t LhsPieces(const Plan& plan);

// A range of the first stage's units packs the same fraction of each operand's pieces.
Workload SharingWorkload(const Plan& plan);
Range PiecesOf(const Workload& sharing, Range units, int64_t pieces);

}  // namespace innertile

#endif  // INNERTILE_PLAN_SHARING_H_
