#include "codegen/tile/matrix_multiply.h"

#include "codegen/epilogue/finish.h"
#include "codegen/epilogue/store.h"
#include "codegen/tile/matrix_product.h"
#include "codegen/tile/tile_loop.h"

namespace innertile {

using namespace ir;  // NOLINT(google-build-using-namespace)
using enum MatrixRegisters::Reads;

// Storing a tile takes the vector unit a good part of the time that summing one takes the matrix
// unit. So the two overlap: each turn stores a few rows of the tile before.
void EmitMatrixMultiply(const Machine& machine, const MultiplyKey& key, Value args) {
  const Intrinsic& intrinsic = *key.intrinsic;
  const int width = key.vectors * intrinsic.lanes;
  const Value rows = INNERTILE_ARGUMENT(kI64, rows);
  const Value columns = INNERTILE_ARGUMENT(kI64, columns);
  const Value first_column = INNERTILE_ARGUMENT(kI64, first_column);
  TileOperands operands = {.lhs = INNERTILE_ARGUMENT(kPointer, lhs),
                           .lhs_row_stride = INNERTILE_ARGUMENT(kI64, lhs_row_stride),
                           .rhs_step_stride = INNERTILE_ARGUMENT(kI64, rhs_step_stride),
                           .rhs_panel_stride = INNERTILE_ARGUMENT(kI64, rhs_panel_stride),
                           .depth = INNERTILE_ARGUMENT(kI64, depth)};
  const PanelLayout layout = RhsLayout(intrinsic, key.stored);
  const MatrixProduct product(machine, key, layout, rows);
  product.StartRows(operands);
  const CatalogueRowStore store(machine, INNERTILE_ADDRESS(args, MultiplyArgs, store),
                                intrinsic.acc, product.sums(), width);
  const Prefetcher prefetcher(INNERTILE_ADDRESS(args, MultiplyArgs, prefetch));
  const Variable share(Index(kRowsFinishedTogether));
  If(product.Turns(operands.depth) < rows, [&] {
    DoWhile([&] {
      share.Set(*share * 2);
      return (*share * product.Turns(operands.depth) < rows) & (*share < rows);
    });
  });

  const Variable rhs(INNERTILE_ARGUMENT(kPointer, rhs));
  const Variable done(Index(0));
  const auto place = [&](Value column, Value first_row, Value end_row) {
    return TilePlace{first_row, first_column + column, end_row - first_row, columns - column};
  };
  DoWhile([&] {
    const Variable row(Index(0));
    const auto store_until = [&](Value end) {
      If(*row < end, [&] {
        store.Expect(place(*done, *row, end));
        If(*done > 0, [&] { store.Consume({}, place(*done - width, *row, end)); });
        row.Set(end);
      });
    };
    operands.rhs = *rhs;
    product.Sum(
        operands, key.vectors,
        [&] {
          prefetcher.Step(intrinsic.matrix->steps * key.vectors * layout.VectorBytes());
          store_until(Min(*row + *share, rows));
        },
        [&] { store_until(rows); });
    rhs.Add(operands.rhs_panel_stride);
    done.Add(width);
    return *done < columns;
  });
  prefetcher.Save();
  store.Consume({}, place(*done - width, Index(0), rows));
  product.GiveBack();
}

void EmitMatrixPeak(const Machine& machine, const PeakKey& key, Value iterations) {
  const MatrixUnit& unit = *key.intrinsic->matrix;
  const MatrixRegisters registers(machine, *key.intrinsic,
                                  Values(unit.registers, Index(unit.rows)));
  // These bits are a normal number in every float format.
  const Value row = LocalBuffer(registers.RowBytes());
  Store(Constant(kI16.Times(registers.RowBytes() / 2), 0x3f35), row);
  const int sums = unit.registers - 2;
  for (int operand = sums; operand < unit.registers; ++operand) {
    registers.Load(operand, row, Index(0), kAgain);
  }
  Repeat(iterations, [&] {
    for (int i = 0; i < kPeakIntrinsicsPerIteration; ++i)
      registers.Multiply(i % sums, sums, sums + 1);
  });
  registers.GiveBack();
}

void EmitMatrixStep(const Machine& machine, const StepKey& key, Value vectors) {
  const int rows = key.intrinsic->matrix->rows;
  const auto slot = [&](int number) { return vectors + number * rows * kStepVectorBytes; };
  const auto run = [&](const Machine& on, Value result) {
    const MatrixRegisters registers(on, *key.intrinsic, Values(3, Index(rows)));
    for (int i = 0; i < 3; ++i) registers.Load(i, slot(i), Index(kStepVectorBytes), kAgain);
    registers.Multiply(0, 1, 2);
    registers.Store(0, result, Index(kStepVectorBytes));
    registers.GiveBack();
  };
  run(machine, slot(3));
  run({machine.unit, true}, slot(4));
}

}  // namespace innertile
