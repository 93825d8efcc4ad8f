#include "runtime/rows/row_kernels.h"

#include "model/arithmetic.h"

namespace innertile {

bool RowKernels::AreTriples(const Rows& rows, RowsSize size) const {
  return size.rows == 3 && rows.Transposed().ArePlain() &&
         rows.column_stride == 3 * sizeof(float) && size.columns * 4 % unit_.bytes == 0;
}

void RowKernels::Stage(const Rows& from, const Rows& to, RowsSize size) const {
  if (AreTriples(from, size))
    return Apply(RowOperation::kSplitTriples, from, to, {1, size.columns});
  SourceOrder order = SourceOrder::kStrided;
  if (from.column_stride == Bytes(from.type) || size.columns == 1) {
    order = SourceOrder::kAlongWidth;
  } else if (from.row_stride == Bytes(from.type) && size.rows * Bytes(from.type) >= 16) {
    order = SourceOrder::kAlongDepth;
  }
  const RelayoutArgs args = {.source = from.data,
                             .source_width_stride = from.column_stride,
                             .source_depth_stride = from.row_stride,
                             .packed = to.data,
                             .step_stride = to.row_stride,
                             .panel_stride = kCacheLine,
                             .width = size.columns,
                             .depth = size.rows};
  const RelayoutKey key = {unit_.needs, from.type, order, RowLayout(unit_.needs, Element::kF32)};
  table_.Find<RelayoutFunction>(key)(&args);
}

void RowKernels::Store(const Rows& from, const Rows& to, RowsSize size) const {
  if (AreTriples(to, size)) return Apply(RowOperation::kJoinTriples, from, to, {1, size.columns});
  // Staging transposes by whole vectors, which beats storing one value at a time.
  if (!to.ArePlain() && to.Transposed().ArePlain() && size.rows * 4 % unit_.bytes == 0) {
    return Stage(from.Transposed(), to.Transposed(), {size.columns, size.rows});
  }
  Apply(RowOperation::kStore, from, to, size);
}

void RowKernels::Apply(RowOperation operation, const Rows& from, const Rows& to, RowsSize size,
                       const Rows& operand, RowArgs rest) const {
  rest.from = from.data;
  rest.from_stride = from.row_stride;
  rest.to = to.data;
  rest.to_stride = to.row_stride;
  rest.to_column_stride = to.column_stride;
  rest.rows = size.rows;
  rest.columns = size.columns;
  rest.operand = operand.data;
  rest.operand_stride = operand.row_stride;
  rest.operand_column_stride = operand.column_stride;
  table_.Find<RowFunction>(RowKey{unit_.needs, operation, to.type})(&rest);
}

}  // namespace innertile
