#include "codegen/tile/multiply.h"

#include "codegen/epilogue/store.h"
#include "codegen/tile/accumulate.h"
#include "codegen/tile/lhs_operands.h"
#include "codegen/tile/matrix_multiply.h"
#include "codegen/tile/tile_loop.h"
#include "codegen/tile/tile_product.h"
#include "model/arithmetic.h"
#include "plan/catalogue.h"

namespace innertile {

using namespace ir;  // NOLINT(google-build-using-namespace)

void EmitMultiply(const Machine& machine, const MultiplyKey& key, Value args) {
  if (key.intrinsic->matrix != nullptr) return EmitMatrixMultiply(machine, key, args);
  const PanelLayout layout = RhsLayout(*key.intrinsic, key.stored);
  const Intrinsic& intrinsic = *key.intrinsic;
  const bool whole_panels = key.form == RhsForm::kPanels && key.vectors >= layout.vectors;
  const bool may_read_callers_rows =
      key.form == RhsForm::kRows ||
      (key.form == RhsForm::kPanels && ReadsRowsAsPanels(intrinsic, key.vectors));
  // The operands are read anew for each tile, so that they hold no register in between.
  const auto read_operands = [&] {
    return TileOperands{.lhs = INNERTILE_ARGUMENT(kPointer, lhs),
                        .lhs_row_stride = key.lhs_by_columns
                                              ? Index(Bytes(intrinsic.lhs))
                                              : INNERTILE_ARGUMENT(kI64, lhs_row_stride),
                        .lhs_step_stride = INNERTILE_ARGUMENT(kI64, lhs_step_stride),
                        .rhs_step_stride = whole_panels ? Index(layout.StepBytes())
                                                        : INNERTILE_ARGUMENT(kI64, rhs_step_stride),
                        .rhs_panel_stride = INNERTILE_ARGUMENT(kI64, rhs_panel_stride),
                        .depth = INNERTILE_ARGUMENT(kI64, depth),
                        .prefetching_args = args};
  };
  const Value row_starts = key.unbiases ? RowStartsForBias(machine, key, read_operands()) : Value();
  const bool dots = key.form == RhsForm::kDots;
  const int width = key.vectors * (dots ? 1 : layout.lanes);
  const int panels = static_cast<int>(CeilDiv(key.vectors, dots ? 1 : layout.vectors));
  const auto compute = [&](Value rhs, Value columns) {
    TileOperands operands = read_operands();
    operands.rhs = rhs;
    operands.columns = columns;
    operands.row_starts = row_starts;
    if (may_read_callers_rows && machine.unit.MasksFreely()) {
      operands.last_lanes = Min(columns, width) - (width - layout.lanes);
    }
    Tile tile = Unswizzle(intrinsic, TileProduct(machine, key, layout, operands));
    tile.resize(key.rows);
    return tile;
  };
  SweepColumns(args, width, panels, compute,
               CatalogueStore(machine, INNERTILE_ADDRESS(args, MultiplyArgs, store), intrinsic.acc,
                              key.rows, width));
}

void EmitPeak(const Machine& machine, const PeakKey& key, Value iterations) {
  if (key.intrinsic->matrix != nullptr) return EmitMatrixPeak(machine, key, iterations);
  const Intrinsic& intrinsic = *key.intrinsic;
  const Type type = AccumulatorType(intrinsic);
  // These bits are a normal number in every float format, so no product takes a slow path.
  const auto operand = [](Type of) { return Opaque(Constant(kI16.Times(of.Bytes() / 2), 0x3f35)); };
  const bool by_lane = intrinsic.repeats == Repeats::kFromLane;
  const auto repeated = [&](Value steps) {
    return by_lane ? RepeatStep(intrinsic, steps, 0) : steps;
  };
  const Variable lhs(repeated(operand(LhsType(intrinsic))));
  const Value rhs = operand(RhsType(intrinsic));
  const int count = machine.unit.registers * 3 / 4 / intrinsic.AccumulatorRegisters();
  std::vector<Variable> sums;
  sums.reserve(count);
  for (int i = 0; i < count; ++i) sums.emplace_back(Opaque(Constant(type, 0)));
  Repeat(iterations, [&] {
    for (int i = 0; i < kPeakIntrinsicsPerIteration; ++i) {
      lhs.Set(Opaque(*lhs));  // or one product would serve all the sums

      sums[i % count].Set(
          Opaque(Accumulate(machine, intrinsic, *sums[i % count], repeated(*lhs), rhs)));
    }
  });
}

void EmitStep(const Machine& machine, const StepKey& key, Value vectors) {
  if (key.intrinsic->matrix != nullptr) return EmitMatrixStep(machine, key, vectors);
  const Intrinsic& intrinsic = *key.intrinsic;
  const auto slot = [&](int number) { return vectors + number * kStepVectorBytes; };
  const Value acc = Load(AccumulatorType(intrinsic), slot(0));
  const Value lhs = Load(LhsType(intrinsic), slot(1));
  const Value rhs = Load(RhsType(intrinsic), slot(2));
  Store(Accumulate(machine, intrinsic, acc, lhs, rhs), slot(3));
  Store(Accumulate({machine.unit, true}, intrinsic, acc, lhs, rhs), slot(4));
}

}  // namespace innertile
