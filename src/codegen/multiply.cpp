#include "codegen/multiply.h"

#include "codegen/accumulate.h"
#include "codegen/tile_loop.h"
#include "codegen/tile_product.h"
#include "model/arithmetic.h"

namespace innertile {

using namespace ir;  // NOLINT(google-build-using-namespace)

void EmitMultiply(const Machine& machine, const MultiplyKey& key, Value args) {
  const PanelLayout layout = RhsLayout(*key.intrinsic, key.stored);
  // Read anew for each tile, so that they hold no register in between.
  const auto read_operands = [&] {
    return TileOperands{.lhs = INNERTILE_ARGUMENT(kPointer, lhs),
                        .lhs_row_stride = INNERTILE_ARGUMENT(kI64, lhs_row_stride),
                        .rhs_step_stride = INNERTILE_ARGUMENT(kI64, rhs_step_stride),
                        .rhs_panel_stride = INNERTILE_ARGUMENT(kI64, rhs_panel_stride),
                        .depth = INNERTILE_ARGUMENT(kI64, depth),
                        .prefetching_args = args};
  };
  const Value row_starts = key.unbiases ? RowStartsForBias(machine, key, read_operands()) : Value();
  TileShape shape = {key.rows, key.vectors, key.vectors, Bytes(key.intrinsic->acc)};
  if (key.form != RhsForm::kDots) {
    shape.columns *= layout.lanes;
    shape.panels = static_cast<int>(CeilDiv(key.vectors, layout.vectors));
  }
  SweepColumns(machine, args, shape, [&](Value rhs, Value columns) {
    TileOperands operands = read_operands();
    operands.rhs = rhs;
    operands.columns = columns;
    operands.row_starts = row_starts;
    return TileProduct(machine, key, layout, operands);
  });
}

void EmitPeak(const Machine& machine, const PeakKey& key, Value iterations) {
  const Intrinsic& intrinsic = *key.intrinsic;
  const Type type = AccumulatorType(intrinsic);
  // Normal numbers in every float format, so that no product takes a slow path.
  const Value bits = Constant(kI16.Times(type.Bytes() / 2), 0x3f35);
  const Variable lhs(Opaque(bits));
  const Value rhs = Opaque(bits);
  const int count = machine.unit.registers * 3 / 4;
  std::vector<Variable> sums;
  sums.reserve(count);
  for (int i = 0; i < count; ++i) sums.emplace_back(Opaque(Constant(type, 0)));
  Repeat(iterations, [&] {
    for (int i = 0; i < kPeakIntrinsicsPerIteration; ++i) {
      lhs.Set(Opaque(*lhs));  // or one product would serve all the sums
      sums[i % count].Set(Opaque(Accumulate(machine, intrinsic, *sums[i % count], *lhs, rhs)));
    }
  });
}

}  // namespace innertile
