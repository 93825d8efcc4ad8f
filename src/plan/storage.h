// What the planner knows of each storage: the ways for kernels to reach it, and what a read of it
// moves. Nothing else in the planner asks which storage an operand has.
#ifndef INNERTILE_PLAN_STORAGE_H_
#define INNERTILE_PLAN_STORAGE_H_

#include <cstdint>
#include <functional>

#include "plan/operand.h"

namespace innertile {

struct Extent {
  int64_t depth;
  int64_t width;
};

// Visits each intrinsic that can multiply this rhs by an lhs of that type, with each operand that
// feeds it.
void ForEachRhs(const Source& source, Extent size, Element lhs, const Target& target,
                const std::function<void(const Intrinsic&, const Operand&)>& visit);

// Visits each operand that feeds the intrinsic beside this rhs.
void ForEachLhs(const Source& source, int64_t depth, const Intrinsic& intrinsic, const Operand& rhs,
                const std::function<void(const Operand&)>& visit);

// The rhs as it is staged for this intrinsic. Edge::kStaged uses it for the last panel alone.
Operand StagedRhs(const Source& source, const Intrinsic& intrinsic, int64_t width);

// The bytes that a part of an operand takes where the caller keeps it.
double StoredBytes(const Source& source, Extent part);

// How many of those bytes lie side by side.
double RunBytes(const Source& source, Extent part);

// The relayout from a source to plain lines along the depth, or to panels.
RelayoutKey RelayoutFor(Features features, const Source& source, Form form,
                        const PanelLayout& panel);

// The kernel that stages an operand. Quantizing also needs RelayoutKeyOf, to make rows of f32.
KernelKey StagingKeyOf(const Operand& operand, Features features);
RelayoutKey RelayoutKeyOf(const Operand& operand, Features features);

}  // namespace innertile

#endif  // INNERTILE_PLAN_STORAGE_H_
