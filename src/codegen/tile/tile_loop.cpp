#include "codegen/tile/tile_loop.h"

#include <algorithm>

#include "codegen/tile/accumulate.h"
#include "model/arithmetic.h"

namespace innertile {

using namespace ir;  // NOLINT(google-build-using-namespace)

Streams::Streams(Value first, Value stride, int count)
    : stride_(stride), per_base_(stride.Known() ? count : CurrentArchitecture().streams_per_base) {
  for (int stream = 0; stream < count; stream += per_base_)
    bases_.emplace_back(first + stride * stream);
}

Value Streams::At(int stream, int64_t offset) const {
  return *bases_[stream / per_base_] + stride_ * (stream % per_base_) + offset;
}

void Streams::Advance(Operand bytes) const {
  for (const Variable& base : bases_) base.Add(bytes);
}

Prefetcher::Prefetcher(Value args)
    : args_(args),
      next_(INNERTILE_FIELD(kPointer, args, PrefetchArgs, next)),
      ticks_left_(INNERTILE_FIELD(kI64, args, PrefetchArgs, ticks_left)) {}

void Prefetcher::Step(int most_bytes, Pace pace) const {
  const auto read = [&](int64_t offset) { return LoadInPlace(kI64, args_ + offset); };
  const std::function<void(int, CacheLevel)> fetch_from = [&](int offset, CacheLevel level) {
    Prefetch(*next_ + offset, level);
    offset += kCacheLine;
    if (offset >= most_bytes) return;
    if (pace == Pace::kFull) return fetch_from(offset, level);
    If(read(offsetof(PrefetchArgs, bytes)) > offset, [&] { fetch_from(offset, level); });
  };
  if (pace == Pace::kFull) {
    If(
        read(offsetof(PrefetchArgs, into_l1)) != 0, [&] { fetch_from(0, CacheLevel::kL1); },
        [&] { fetch_from(0, CacheLevel::kL2); });
  } else {
    fetch_from(0, CacheLevel::kL2);
  }
  next_.Add(read(offsetof(PrefetchArgs, hop)));
  ticks_left_.Add(-kTicksPerTurn);
  If(
      *ticks_left_ < 0,
      [&] {
        next_.Add(read(offsetof(PrefetchArgs, leap)));
        ticks_left_.Add(read(offsetof(PrefetchArgs, lap_ticks)));
      },
      {}, Odds::kUnlikely);
}

void Prefetcher::Save() const {
  Store(*next_, INNERTILE_ADDRESS(args_, PrefetchArgs, next));
  Store(*ticks_left_, INNERTILE_ADDRESS(args_, PrefetchArgs, ticks_left));
}

void SweepColumns(Value args, int columns, int panels,
                  const std::function<Tile(Value, Value)>& compute, const TileConsumer& consumer) {
  const Variable rhs(INNERTILE_ARGUMENT(kPointer, rhs));
  const Variable done(Index(0));
  const auto place = [&] {
    return TilePlace{.row = Index(0),
                     .column = INNERTILE_ARGUMENT(kI64, first_column) + *done,
                     .rows = INNERTILE_ARGUMENT(kI64, rows),
                     .columns = INNERTILE_ARGUMENT(kI64, columns) - *done};
  };
  DoWhile([&] {
    consumer.Expect(place());
    const Tile tile = compute(*rhs, place().columns);
    consumer.Consume(tile, place());
    rhs.Add(INNERTILE_ARGUMENT(kI64, rhs_panel_stride) * panels);
    done.Add(columns);
    return place().columns > 0;
  });
}

Accumulators MakeAccumulators(int rows, int vectors, const std::function<Value(int)>& of_row) {
  Accumulators accumulators(rows);
  for (int row = 0; row < rows; ++row) {
    const Value initial = of_row(row);
    for (int vector = 0; vector < vectors; ++vector) accumulators[row].emplace_back(initial);
  }
  return accumulators;
}

Accumulators VariablesOf(const Tile& tile) {
  Accumulators variables;
  for (const Values& row : tile) variables.emplace_back(row.begin(), row.end());
  return variables;
}

Tile ValuesOf(const Accumulators& accumulators) {
  Tile tile;
  for (const auto& row : accumulators) {
    tile.emplace_back();
    for (const Variable& sum : row) tile.back().push_back(*sum);
  }
  return tile;
}

Tile AddOuterProduct(const Machine& machine, const Intrinsic& intrinsic, int rows, int vectors,
                     const std::function<Value(int)>& lhs, const std::function<Value(int)>& rhs,
                     const std::function<Value(int, int)>& before) {
  Tile tile(rows, Values(vectors));
  const auto combine = [&](int row, int vector, Value left, Value right) {
    tile[row][vector] = Accumulate(machine, intrinsic, before(row, vector), left, right);
  };
  Values held;
  if (vectors == 2 && AddsApart(intrinsic)) {
    // Two multiplies and then their two adds are 3 to 6% faster on a Zen 3 than taking turns.
    held = {rhs(0), rhs(1)};
    for (int row = 0; row < rows; ++row) {
      const Value left = lhs(row);
      const Value zero = Constant(AccumulatorType(intrinsic), 0);
      const Values products = {Accumulate(machine, intrinsic, zero, left, held[0]),
                               Accumulate(machine, intrinsic, zero, left, held[1])};
      for (int vector = 0; vector < vectors; ++vector)
        tile[row][vector] = Pin(machine, before(row, vector) + products[vector]);
    }
  } else if (vectors <= rows && !HoldsLhs(intrinsic)) {
    for (int vector = 0; vector < vectors; ++vector) held.push_back(rhs(vector));
    for (int row = 0; row < rows; ++row) {
      const Value left = lhs(row);
      for (int vector = 0; vector < vectors; ++vector) combine(row, vector, left, held[vector]);
    }
  } else {
    for (int row = 0; row < rows; ++row) held.push_back(lhs(row));
    // Neighbouring loads become one.
    const int together = intrinsic.repeats == Repeats::kFromLane ? 2 : 1;
    Values right;
    for (int vector = 0; vector < vectors; ++vector) {
      while (std::ssize(right) < std::min<int64_t>(RoundUp(vector + 1, together), vectors)) {
        right.push_back(rhs(static_cast<int>(right.size())));
      }
      for (int row = 0; row < rows; ++row) combine(row, vector, held[row], right[vector]);
    }
  }
  return tile;
}

}  // namespace innertile
