#include "codegen/store.h"

#include "codegen/epilogue.h"
#include "model/arithmetic.h"
#include "model/kernel_abi.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

#define STORE_FIELD(type, field) INNERTILE_FIELD(type, store, StoreArgs, field)

Value HasFlag(Value store, int64_t flag) { return (STORE_FIELD(kI64, flags) & flag) != 0; }

EpilogueOperation TimesAlpha(Value store, Type type) {
  return {.action = Action::kTimesNumber,
          .applies = [=] { return HasFlag(store, kTimesAlpha); },
          .operand = [=] { return Splat(STORE_FIELD(type.Scalar(), alpha), type.lanes); },
          .odds = Odds::kUnlikely};
}

EpilogueOperation PlusBetaC(Value store, Type type) {
  return {.action = Action::kPlusScaledC,
          .applies = [=] { return HasFlag(store, kPlusBetaC); },
          .operand = [=] { return Splat(STORE_FIELD(type.Scalar(), beta), type.lanes); }};
}

// One vector of one row of C.
void FinishVector(const Machine& machine, const FinishKey& key, Value store, const TilePlace& place,
                  Value sums_address, Value out_row) {
  const Element math = EpilogueType(key.result);
  const Type sums_type = TypeOf(key.acc).Times(machine.unit.bytes / Bytes(key.acc));
  const Type type = TypeOf(math).Times(sums_type.lanes);
  const Variable sums(Load(sums_type, sums_address));
  For(0, STORE_FIELD(kI64, partial_count), 1, [&](Value partial) {
    const Value row = STORE_FIELD(kPointer, partials) +
                      partial * STORE_FIELD(kI64, partial_stride) +
                      place.row * STORE_FIELD(kI64, partial_row_stride);
    sums.Add(LoadUpTo(machine, sums_type, row + place.column * Bytes(key.acc), place.columns));
  });
  const auto with_vector = [&](Action action, Value values) {
    const auto load = [=, &machine] {
      return IfElse(
          HasFlag(store, kVectorsPerRow),
          [&] { return Splat(Load(type.Scalar(), values + place.row * Bytes(math)), type.lanes); },
          [&] {
            return LoadUpTo(machine, type, values + place.column * Bytes(math), place.columns);
          });
    };
    return EpilogueOperation{action, [=] { return values != 0; }, load};
  };
  std::vector chain = {
      with_vector(Action::kTimesOperand, STORE_FIELD(kPointer, weight_scale)),
      TimesAlpha(store, type), with_vector(Action::kTimesOperand, STORE_FIELD(kPointer, scale)),
      PlusBetaC(store, type), with_vector(Action::kPlusOperand, STORE_FIELD(kPointer, bias))};
  const auto last = static_cast<int>(IsFloat(math) ? Activation::kSilu : Activation::kRelu);
  for (int each = 1; each <= last; ++each) {
    chain.push_back({.action = Action::kActivate,
                     .applies = [=] { return STORE_FIELD(kI64, activation) == each; },
                     .activation = static_cast<Activation>(each),
                     .odds = Odds::kUnlikely});
  }
  EmitEpilogue(machine, {key.acc, math, key.result}, chain, {*sums}, [&](int) {
    const Value stride = STORE_FIELD(kI64, column_stride);
    return LanesInMemory{out_row + place.column * stride, stride, place.columns};
  });
}

}  // namespace

// Of the last vector of each row, only `last_lanes` are stored.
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
    return (STORE_FIELD(kI64, flags) & (kPlusBetaC | kBetaIsOne)) == kPlusBetaC;
  };
  plus_scaled.odds = Odds::kUnlikely;
  const std::vector chain = {TimesAlpha(store, type),
                             plus_scaled,
                             {Action::kPlusScaledC, [=] { return HasFlag(store, kBetaIsOne); }}};
  Value row;
  EmitEpilogue(machine_, {acc_, acc_, acc_}, chain, sums, [&](int i) {
    const int vector = i % vectors;
    if (vector == 0) {
      row = i == 0 ? STORE_FIELD(kPointer, out) + first_column * Bytes(acc_)
                   : Opaque(row + STORE_FIELD(kI64, row_stride));
    }
    return LanesInMemory{row + vector * type.Bytes(), Index(Bytes(acc_)),
                         vector == vectors - 1 ? last_lanes : Index(type.lanes), false};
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
  Call(STORE_FIELD(kPointer, finish),
       Values{store, buffer, Index(row_bytes), Index(rows_), columns, first_column});
}

void CatalogueStore::Consume(const Tile& tile, const TilePlace& place) const {
  const Value store = store_;
  const int lanes = tile[0][0].Lanes();
  const bool masks = machine_.unit.MasksFreely();
  const Value columns = Min(place.columns, columns_);
  const Value last_lanes = masks ? columns - (columns_ - lanes) : Index(lanes);
  If((place.columns > columns_ - (masks ? lanes : 1)) &
         ((STORE_FIELD(kI64, flags) & kNeedsFinish) == 0),
     [&] { StoreFromRegisters(tile, place.column, last_lanes); },
     [&] { StoreThroughFinish(tile, place.column, columns); }, Odds::kLikely);
}

void CatalogueStore::Expect(const TilePlace& place) const {
  const Value store = store_;
  const Value row_stride = STORE_FIELD(kI64, row_stride);
  Value row = STORE_FIELD(kPointer, out) + place.column * Bytes(acc_);
  for (int i = 0; i < rows_; ++i) {
    if (i > 0) row = Opaque(row + row_stride);
    // Counted from the end: if C is not aligned, the tile before has touched the first line.
    for (int offset = columns_ * Bytes(acc_) - 1; offset >= 0; offset -= kCacheLine) {
      Prefetch(row + offset, CacheLevel::kL1);
    }
  }
}

void EmitFinish(const Machine& machine, const FinishKey& key, const Values& arguments) {
  const Value store = arguments[0];
  const Value sums = arguments[1];
  const Value sums_row_stride = arguments[2];
  const Value columns = arguments[4];
  const Value first_column = arguments[5];
  For(0, arguments[3], 1, [&](Value row) {
    const Value offsets = STORE_FIELD(kPointer, row_offsets);
    const Value out_row = STORE_FIELD(kPointer, out) +
                          IfElse(
                              offsets != 0, [&] { return Load(kI64, offsets + row * 8); },
                              [&] { return row * STORE_FIELD(kI64, row_stride); });
    const Value sums_row = sums + row * sums_row_stride;
    For(0, columns, machine.unit.bytes / Bytes(key.acc), [&](Value column) {
      FinishVector(machine, key, store, {row, first_column + column, Index(1), columns - column},
                   sums_row + column * Bytes(key.acc), out_row);
    });
  });
}

#undef STORE_FIELD

}  // namespace innertile
