#include "codegen/quantized/row_passes.h"

#include <memory>

#include "model/arithmetic.h"

namespace innertile {

using namespace ir;  // NOLINT(google-build-using-namespace)

RowPasses::RowPasses(const BlockMultiplyKey& key, Value args)
    : rows_(key.CountsRows() ? 1 : static_cast<int>(CeilDiv(key.rows, key.GetIntrinsic().Rows()))),
      vectors_(key.Vectors()),
      most_passes_(key.CountsRows() ? key.rows : 1),
      row_bytes_(vectors_ * key.scheme.VectorBytes()) {
  if (!key.CountsRows()) return;
  count_ = INNERTILE_ARGUMENT(kI64, rows);
  lhs_stride_ = INNERTILE_ARGUMENT(kI64, lhs_row_stride);
}

void RowPasses::ForEach(const Streams& lhs, const std::function<void(const Pass&)>& visit) const {
  if (!Counts()) return visit({lhs, Index(0)});
  const Streams row(Opaque(lhs.At(0, 0)), lhs_stride_, 1);
  const Variable offset(Index(0));
  DoWhile([&] {
    visit({row, *offset});
    row.Advance(lhs_stride_);
    offset.Add(row_bytes_);
    return *offset != count_ * row_bytes_;
  });
}

PerVector RowPasses::Held(const PerVector& make) const { return Counts() ? Kept(make) : make; }

PerVector RowPasses::Kept(const PerVector& make) const {
  const PerVector kept = [make, made = std::make_shared<Values>(vectors_)](int vector) {
    Value& value = (*made)[vector];
    if (!value.Exists()) value = make(vector);
    return value;
  };
  for (int vector = 0; Counts() && vector < vectors_; ++vector) kept(vector);
  return kept;
}

SlowTile::SlowTile(const RowPasses& passes, Type type, bool in_registers)
    : rows_(passes.Rows()), vectors_(passes.Vectors()), type_(type) {
  if (in_registers) {
    registers_ = MakeAccumulators(rows_, vectors_, [&](int) { return Constant(type, 0); });
  } else {
    memory_ = LocalBuffer(int64_t{passes.MostPasses()} * rows_ * vectors_ * type.Bytes());
  }
}

Value SlowTile::Address(const Pass& pass, int row, int vector) const {
  return memory_ + pass.offset + (row * vectors_ + vector) * type_.Bytes();
}

Value SlowTile::Get(const Pass& pass, int row, int vector) const {
  return memory_.Exists() ? LoadInPlace(type_, Address(pass, row, vector))
                          : *registers_[row][vector];
}

void SlowTile::Set(const Pass& pass, int row, int vector, Value value) const {
  if (memory_.Exists()) {
    StoreInPlace(value, Address(pass, row, vector));
  } else {
    registers_[row][vector].Set(value);
  }
}

void SlowTile::Set(const Pass& pass, const Tile& tile) const {
  for (int i = 0; i < rows_ * vectors_; ++i)
    Set(pass, i / vectors_, i % vectors_, tile[i / vectors_][i % vectors_]);
}

void SlowTile::Clear(const Pass& pass) const {
  Set(pass, Tile(rows_, Values(vectors_, Constant(type_, 0))));
}

}  // namespace innertile
