#include "codegen/store.h"

#include "codegen/epilogue.h"
#include "codegen/tile_loop.h"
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

// One vector of each of some rows of C. They share their tests, and their scale and bias.
void FinishVectors(const Machine& machine, const FinishKey& key, Value store,
                   const TilePlace& place, const Values& sums_addresses, const Values& out_rows,
                   Value column_stride) {
  const Element math = EpilogueType(key.result);
  const Type sums_type = TypeOf(key.acc).Times(machine.unit.bytes / Bytes(key.acc));
  const Type type = TypeOf(math).Times(sums_type.lanes);
  Accumulators sums(1);
  for (const Value address : sums_addresses) sums[0].emplace_back(Load(sums_type, address));
  For(0, STORE_FIELD(kI64, partial_count), 1, [&](Value partial) {
    const Value stride = STORE_FIELD(kI64, partial_row_stride);
    Value row = STORE_FIELD(kPointer, partials) + partial * STORE_FIELD(kI64, partial_stride) +
                place.row * stride + place.column * Bytes(key.acc);
    for (const Variable& sum : sums[0]) {
      sum.Add(LoadUpTo(machine, sums_type, row, place.columns));
      row = row + stride;
    }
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
  EmitEpilogue(machine, {key.acc, math, key.result}, chain, Current(sums)[0], [&](int row) {
    return LanesInMemory{out_rows[row] + place.column * column_stride, column_stride,
                         place.columns};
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

CatalogueRowStore::CatalogueRowStore(const Machine& machine, Value store, Element acc, Value sums,
                                     int columns)
    : machine_(machine), store_(store), acc_(acc), sums_(sums), columns_(columns) {}

void CatalogueRowStore::Expect(const TilePlace& place) const {
  const Value store = store_;
  const Value first = STORE_FIELD(kPointer, out) + place.column * STORE_FIELD(kI64, column_stride);
  For(place.row, place.row + place.rows, 1, [&](Value row) {
    const Value out = first + row * STORE_FIELD(kI64, row_stride);
    for (int offset = columns_ * Bytes(acc_) - 1; offset >= 0; offset -= kCacheLine) {
      PrefetchToWrite(out + offset);
    }
  });
}

void CatalogueRowStore::Consume(const TilePlace& place) const {
  const Value store = store_;
  const Type type = TypeOf(acc_).Times(machine_.unit.bytes / Bytes(acc_));
  const int64_t row_bytes = int64_t{columns_} * Bytes(acc_);
  const Value flags =
      STORE_FIELD(kI64, flags) & (kTimesAlpha | kPlusBetaC | kNeedsFinish | kBetaIsOne);
  const auto store_rows = [&](bool adds) {
    const Value stride = STORE_FIELD(kI64, row_stride);
    const Variable out(STORE_FIELD(kPointer, out) + place.row * stride +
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
  If((place.columns == columns_) & ((flags == 0) | (flags == (kPlusBetaC | kBetaIsOne))),
     [&] { If(flags == 0, [&] { store_rows(false); }, [&] { store_rows(true); }); },
     [&] {
       const Value first_row = INNERTILE_ADDRESS(store, StoreArgs, first_row);
       Store(place.row, first_row);
       Call(STORE_FIELD(kPointer, finish),
            Values{store, sums_ + place.row * row_bytes, Index(row_bytes), place.rows,
                   place.columns, place.column});
       Store(Index(0), first_row);
     },
     Odds::kLikely);
}

void EmitFinish(const Machine& machine, const FinishKey& key, const Values& arguments) {
  const Value store = arguments[0];
  const Value sums_row_stride = arguments[2];
  const Value columns = arguments[4];
  const Value first_column = arguments[5];
  const int lanes = machine.unit.bytes / Bytes(key.acc);
  const Variable sums(arguments[1]);
  const Variable row(STORE_FIELD(kI64, first_row));
  const Value end_row = *row + arguments[3];
  const auto finish_rows = [&](int count, Value column_stride,
                               const std::function<Value(Value)>& lanes_from) {
    For(*row, end_row - (count - 1), count, [&](Value first) {
      const Value offsets = STORE_FIELD(kPointer, row_offsets);
      Values out_rows;
      for (int i = 0; i < count; ++i) {
        out_rows.push_back(STORE_FIELD(kPointer, out) +
                           IfElse(
                               offsets != 0, [&] { return Load(kI64, offsets + (first + i) * 8); },
                               [&] { return (first + i) * STORE_FIELD(kI64, row_stride); }));
      }
      For(0, columns, lanes, [&](Value column) {
        Values from;
        for (int i = 0; i < count; ++i)
          from.push_back(*sums + sums_row_stride * i + column * Bytes(key.acc));
        FinishVectors(machine, key, store,
                      {first, first_column + column, Index(count), lanes_from(column)}, from,
                      out_rows, column_stride);
      });
      sums.Add(sums_row_stride * count);
      row.Add(count);
    });
  };
  const Value column_stride = STORE_FIELD(kI64, column_stride);
  if (machine.unit.MasksFreely()) {
    If(((columns & (lanes - 1)) == 0) & (column_stride == Bytes(key.result)) &
           ((STORE_FIELD(kI64, flags) & kVectorsPerRow) == 0),
       [&] {
         finish_rows(kRowsFinishedTogether, Index(Bytes(key.result)),
                     [&](Value) { return Index(lanes); });
       });
  }
  finish_rows(1, column_stride, [&](Value column) { return columns - column; });
}

#undef STORE_FIELD

}  // namespace innertile
