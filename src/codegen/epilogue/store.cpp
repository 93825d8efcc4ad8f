#include "codegen/epilogue/store.h"

#include "codegen/epilogue/epilogue.h"
#include "codegen/epilogue/store_steps.h"
#include "model/arithmetic.h"
#include "model/kernel_abi.h"

namespace innertile {

using namespace ir;  // NOLINT(google-build-using-namespace)

// Each row's last vector stores only its first `last_lanes`.
void CatalogueStore::StoreFromRegisters(const Tile& tile, Value first_column,
                                        Value last_lanes) const {
  const Value store = store_;
  const Type type = tile[0][0].GetType();
  const int vectors = static_cast<int>(tile[0].size());
  Values sums;
  for (const Values& row : tile) sums.insert(sums.end(), row.begin(), row.end());
  // Sums that wait in C between blocks of depth come back with a beta of 1, which needs no
  // multiplier.
  EpilogueOperation plus_scaled = PlusBetaC(store, type);
  plus_scaled.applies = [=] {
    return (INNERTILE_STORE_FIELD(kI64, flags) & (kPlusBetaC | kBetaIsOne)) == kPlusBetaC;
  };
  plus_scaled.odds = Odds::kUnlikely;
  const auto lanes_of = [&](int vector) {
    return vector == vectors - 1 ? last_lanes : Index(type.lanes);
  };
  const auto load_bias = [&](Value bias, int i) {
    return LoadFirst(machine_, type, bias + first_column * Bytes(acc_) + i % vectors * type.Bytes(),
                     lanes_of(i % vectors));
  };
  const std::vector chain = {TimesAlpha(store, type),
                             plus_scaled,
                             {Action::kPlusScaledC, [=] { return HasFlag(store, kBetaIsOne); }},
                             PlusBias(store, load_bias)};
  Value row;
  EmitEpilogue(machine_, {acc_, acc_, acc_}, chain, sums, [&](int i) {
    const int vector = i % vectors;
    if (vector == 0) {
      row = i == 0 ? INNERTILE_STORE_FIELD(kPointer, out) + first_column * Bytes(acc_)
                   : Opaque(row + INNERTILE_STORE_FIELD(kI64, row_stride));
    }
    return LanesInMemory{row + vector * type.Bytes(), Index(Bytes(acc_)), lanes_of(vector), false};
  });
}

void CatalogueStore::StoreThroughFinish(const Tile& tile, Value first_column, Value columns) const {
  const Value store = store_;
  const int unit_bytes = machine_.unit.bytes;
  const int64_t row_bytes = int64_t{columns_} * Bytes(acc_);
  // The finish kernel reads whole vectors, which may be wider than a row.
  const Value buffer = LocalBuffer(rows_ * row_bytes + unit_bytes);
  // Stale bytes in the spare lanes could raise a floating-point exception.
  if (row_bytes % unit_bytes != 0) {
    Store(Constant(kI8.Times(unit_bytes), 0), buffer + rows_ * row_bytes);
  }
  SpillTile(tile, buffer);
  Call(INNERTILE_STORE_FIELD(kPointer, finish),
       Values{store, buffer, Index(row_bytes), Index(rows_), columns, first_column});
}

void CatalogueStore::Consume(const Tile& tile, const TilePlace& place) const {
  const Value store = store_;
  const int lanes = tile[0][0].Lanes();
  const bool masks = machine_.unit.MasksFreely();
  const Value columns = Min(place.columns, columns_);
  const Value last_lanes = masks ? columns - (columns_ - lanes) : Index(lanes);
  If((place.columns > columns_ - (masks ? lanes : 1)) &
         ((INNERTILE_STORE_FIELD(kI64, flags) & kNeedsFinish) == 0),
     [&] { StoreFromRegisters(tile, place.column, last_lanes); },
     [&] { StoreThroughFinish(tile, place.column, columns); }, Odds::kLikely);
}

void CatalogueStore::Expect(const TilePlace& place) const {
  const Value store = store_;
  If((INNERTILE_STORE_FIELD(kI64, flags) & kOutIsNear) == 0, [&] {
    const Value row_stride = INNERTILE_STORE_FIELD(kI64, row_stride);
    Value row = INNERTILE_STORE_FIELD(kPointer, out) + place.column * Bytes(acc_);
    for (int i = 0; i < rows_; ++i) {
      if (i > 0) row = Opaque(row + row_stride);
      // Lines count from the end: if C is not aligned, the tile before has touched the first.
      for (int offset = columns_ * Bytes(acc_) - 1; offset >= 0; offset -= kCacheLine) {
        Prefetch(row + offset, CacheLevel::kL1);
      }
    }
  });
}

void CatalogueRowStore::Expect(const TilePlace& place) const {
  const Value store = store_;
  const Value first = INNERTILE_STORE_FIELD(kPointer, out) +
                      place.column * INNERTILE_STORE_FIELD(kI64, column_stride);
  For(place.row, place.row + place.rows, 1, [&](Value row) {
    const Value out = RowAt<StoreArgs>(store, first, row);
    for (int offset = columns_ * Bytes(acc_) - 1; offset >= 0; offset -= kCacheLine) {
      Prefetch(out + offset, CacheLevel::kL1, Access::kWrite);
    }
  });
}

void CatalogueRowStore::Consume(const Tile& /*none*/, const TilePlace& place) const {
  const Value store = store_;
  const Type type = TypeOf(acc_).Times(machine_.unit.bytes / Bytes(acc_));
  const int64_t row_bytes = int64_t{columns_} * Bytes(acc_);
  const Value flags =
      INNERTILE_STORE_FIELD(kI64, flags) & (kTimesAlpha | kPlusBetaC | kNeedsFinish | kBetaIsOne);
  const auto store_rows = [&](bool adds) {
    const Value stride = INNERTILE_STORE_FIELD(kI64, row_stride);
    const Variable out(INNERTILE_STORE_FIELD(kPointer, out) + place.row * stride +
                       place.column * Bytes(acc_));
    const Variable sums(sums_ + place.row * row_bytes);
    Repeat(place.rows, [&] {
      for (int64_t offset = 0; offset < row_bytes; offset += type.Bytes()) {
        const Value vector = Load(type, *sums + offset);
        Store(adds ? vector + Load(type, *out + offset) : vector, *out + offset);
      }
      sums.Add(row_bytes);
      out.Add(stride);
    });
  };
  If((place.columns >= columns_) & (INNERTILE_STORE_FIELD(kPointer, bias) == 0) &
         ((flags == 0) | (flags == (kPlusBetaC | kBetaIsOne))),
     [&] { If(flags == 0, [&] { store_rows(false); }, [&] { store_rows(true); }); },
     [&] {
       const Value first_row = INNERTILE_ADDRESS(store, StoreArgs, first_row);
       Store(place.row, first_row);
       Call(INNERTILE_STORE_FIELD(kPointer, finish),
            Values{store, sums_ + place.row * row_bytes, Index(row_bytes), place.rows,
                   Min(place.columns, columns_), place.column});
       Store(Index(0), first_row);
     },
     Odds::kLikely);
}

}  // namespace innertile
