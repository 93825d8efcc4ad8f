// Brings rows of any float type and strides to plain f32, works on them, and takes them back.
#ifndef INNERTILE_RUNTIME_ROWS_ROW_KERNELS_H_
#define INNERTILE_RUNTIME_ROWS_ROW_KERNELS_H_

#include "model/row_abi.h"
#include "plan/rows/row_array.h"
#include "runtime/kernel_table.h"

namespace innertile {

struct RowsSize {
  int64_t rows;
  int64_t columns;
};

class RowKernels {
 public:
  RowKernels(const KernelTable& table, Features features)
      : table_(table), unit_(WidestVectorUnit(features)) {}

  [[nodiscard]] const KernelTable& table() const { return table_; }

  // `to` is plain. Each of its rows is padded with zeros to whole vectors.
  void Stage(const Rows& from, const Rows& to, RowsSize size) const;
  // `from` is plain.
  void Store(const Rows& from, const Rows& to, RowsSize size) const;

  // `from` and `to` are plain. `rest` has the fields that the operation needs beside them.
  void Apply(RowOperation operation, const Rows& from, const Rows& to, RowsSize size,
             const Rows& operand = {}, RowArgs rest = {}) const;

 private:
  [[nodiscard]] bool AreTriples(const Rows& rows, RowsSize size) const;

  const KernelTable& table_;
  const VectorUnit& unit_;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_ROWS_ROW_KERNELS_H_
