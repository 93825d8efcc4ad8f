#include "codegen/tile/matrix_product.h"

#include "codegen/tile/accumulate.h"

namespace innertile {

using namespace ir;  // NOLINT(google-build-using-namespace)

MatrixProduct::MatrixProduct(const Machine& machine, const MultiplyKey& key,
                             const PanelLayout& layout, Value rows)
    : machine_(machine),
      intrinsic_(*key.intrinsic),
      layout_(layout),
      height_(key.rows / intrinsic_.Height()),
      vectors_(key.vectors),
      rows_(rows),
      registers_(machine, intrinsic_, RowsOfRegisters()),
      sums_(LocalBuffer(int64_t{key.rows} * SumsRowBytes())),
      lhs_tail_(LocalBuffer(int64_t{key.rows} * registers_.RowBytes())),
      rhs_tail_(LocalBuffer(int64_t{intrinsic_.matrix->steps} * SumsRowBytes())) {}

Values MatrixProduct::RowsOfRegisters() const {
  const int whole = intrinsic_.Height();
  Values rows(RhsRegister(vectors_), Index(intrinsic_.matrix->steps));
  for (int down = 0; down < height_; ++down) {
    rows[LhsRegister(down)] = down + 1 < height_ ? Index(whole) : rows_ - down * whole;
    for (int vector = 0; vector < vectors_; ++vector)
      rows[SumsRegister(down, vector)] = rows[LhsRegister(down)];
  }
  return rows;
}

void MatrixProduct::StartRows(const TileOperands& operands) const {
  const Value count = TailDepth(operands.depth);
  If(count != 0, [&] {
    const Type line = TypeOf(intrinsic_.lhs).Times(intrinsic_.Depth());
    const Value first = operands.lhs + Turns(operands.depth) * line.Bytes();
    For(0, rows_, 1, [&](Value row) {
      Store(LoadFirst(machine_, line, first + row * operands.lhs_row_stride, count),
            lhs_tail_ + row * line.Bytes());
    });
    // Each tile then overwrites only the steps that are real.
    For(0, Index(int64_t{intrinsic_.matrix->steps} * SumsRowBytes()), line.Bytes(),
        [&](Value offset) { Store(Constant(line, 0), rhs_tail_ + offset); });
  });
}

Value MatrixProduct::VectorOffset(const TileOperands& operands, int vector) const {
  return operands.rhs_panel_stride * (vector / layout_.vectors) +
         vector % layout_.vectors * layout_.VectorBytes();
}

void MatrixProduct::CopyRhsTail(const TileOperands& operands, int vectors) const {
  const Value steps = (TailDepth(operands.depth) + (intrinsic_.k - 1)) >> Log2(intrinsic_.k);
  const Value first_step = Turns(operands.depth) * intrinsic_.matrix->steps;
  For(0, steps, 1, [&](Value step) {
    const Value from = operands.rhs + (first_step + step) * operands.rhs_step_stride;
    for (int vector = 0; vector < vectors; ++vector) {
      Store(Load(RhsType(intrinsic_), from + VectorOffset(operands, vector)),
            rhs_tail_ + step * SumsRowBytes() + vector * registers_.RowBytes());
    }
  });
}

// Registers are not renamed, so each is loaded as late as it can be, when its last use is long
// over.
void MatrixProduct::Turn(Value lhs, Value lhs_stride, const Values& rhs, Value rhs_stride) const {
  using enum MatrixRegisters::Reads;
  for (int down = 0; down < height_; ++down) {
    registers_.Load(LhsRegister(down), lhs + lhs_stride * (down * intrinsic_.Height()), lhs_stride,
                    kAgain);
    for (int vector = 0; vector < std::ssize(rhs); ++vector) {
      if (down == 0) registers_.Load(RhsRegister(vector), rhs[vector], rhs_stride, kOnce);
      registers_.Multiply(SumsRegister(down, vector), LhsRegister(down), RhsRegister(vector));
    }
  }
}

void MatrixProduct::Sum(const TileOperands& operands, int vectors, const Body& each_turn,
                        const Body& before_storing) const {
  const int row_bytes = registers_.RowBytes();
  // The copy comes first, since a register cannot be loaded from stores that are still under way.
  CopyRhsTail(operands, vectors);
  for (int down = 0; down < height_; ++down) {
    for (int vector = 0; vector < vectors; ++vector) registers_.Zero(SumsRegister(down, vector));
  }
  const Variable lhs(operands.lhs);
  const Variable rhs(operands.rhs);
  Values addresses(vectors);
  Repeat(Turns(operands.depth), [&] {
    for (int i = 0; i < vectors; ++i) addresses[i] = *rhs + VectorOffset(operands, i);
    Turn(*lhs, operands.lhs_row_stride, addresses, operands.rhs_step_stride);
    lhs.Add(row_bytes);
    rhs.Add(operands.rhs_step_stride * intrinsic_.matrix->steps);
    if (each_turn) each_turn();
  });
  If(TailDepth(operands.depth) != 0, [&] {
    for (int i = 0; i < vectors; ++i) addresses[i] = rhs_tail_ + i * row_bytes;
    Turn(lhs_tail_, Index(row_bytes), addresses, Index(SumsRowBytes()));
  });
  if (before_storing) before_storing();
  for (int down = 0; down < height_; ++down) {
    for (int vector = 0; vector < vectors; ++vector) {
      const int offset = down * intrinsic_.Height() * SumsRowBytes() + vector * row_bytes;
      registers_.Store(SumsRegister(down, vector), sums_ + offset, Index(SumsRowBytes()));
    }
  }
}

Tile MatrixProduct::Row(Value row, int vectors) const {
  Tile tile(1);
  for (int vector = 0; vector < vectors; ++vector) {
    tile[0].push_back(Load(AccumulatorType(intrinsic_),
                           sums_ + row * SumsRowBytes() + vector * registers_.RowBytes()));
  }
  return tile;
}

}  // namespace innertile
