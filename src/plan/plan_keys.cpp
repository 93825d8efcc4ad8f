// The kernels that a plan runs.
#include "plan/catalogue.h"
#include "plan/plan.h"

namespace innertile {

KernelKey TileKey(const Plan& plan, int rows, int vectors, bool packed) {
  packed = packed || plan.choice.rhs_access == RhsAccess::kPacked;
  if (plan.IsQuantized()) {
    return BlockMultiplyKey{plan.weights->scheme, packed ? nullptr : plan.weights->format, rows};
  }
  RhsForm form = RhsForm::kPanels;
  if (plan.choice.rhs_access == RhsAccess::kDots) {
    form = RhsForm::kDots;
  } else if (!packed && plan.weights == nullptr && !ReadsRowsAsPanels(*plan.intrinsic, vectors)) {
    form = RhsForm::kRows;
  }
  return MultiplyKey{.intrinsic = plan.intrinsic,
                     .form = form,
                     .stored = packed ? plan.intrinsic->rhs : plan.rhs.type,
                     .unbiases = AddsBias(plan.rhs.type, plan.intrinsic->rhs),
                     .rows = rows,
                     .vectors = vectors,
                     .lhs_by_columns = plan.choice.lhs_by_columns};
}

RelayoutKey RelayoutFor(Features features, const View& depth_by_width, const PanelLayout& layout) {
  SourceOrder order = SourceOrder::kStrided;
  if (depth_by_width.column_stride == 1) {
    order = SourceOrder::kAlongWidth;
  } else if (depth_by_width.row_stride == 1) {
    order = SourceOrder::kAlongDepth;
  }
  return {WidestVectorUnit(features).needs, depth_by_width.type, order, layout};
}

RelayoutKey LhsPackKey(const Plan& plan) {
  const Features features = plan.intrinsic->needs;
  const Element packed = plan.IsQuantized() ? Element::kF32 : plan.intrinsic->lhs;
  return RelayoutFor(features, plan.lhs, RowLayout(features, packed));
}

KernelKey RhsPackKey(const Plan& plan) {
  const Intrinsic& intrinsic = *plan.intrinsic;
  if (plan.IsQuantized()) return ExpandKey{plan.weights->scheme, plan.weights->format};
  if (plan.weights != nullptr) {
    // Widening keeps the order, so a block is one long row.
    return RelayoutFor(intrinsic.needs, {plan.rhs.type, 0, 1},
                       RowLayout(intrinsic.needs, intrinsic.rhs));
  }
  return RelayoutFor(intrinsic.needs, plan.rhs, RhsLayout(intrinsic, intrinsic.rhs));
}

}  // namespace innertile
