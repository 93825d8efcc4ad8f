#include "codegen/tile_loop.h"

#include <bit>

#include "model/arithmetic.h"

namespace innertile {

using namespace ir;  // NOLINT(google-build-using-namespace)

Streams::Streams(Value first, Value stride, int count) : stride_(stride) {
  for (int stream = 0; stream < count; stream += 3) bases_.emplace_back(first + stride * stream);
}

Value Streams::At(int stream, int64_t offset) const {
  return *bases_[stream / 3] + stride_ * (stream % 3) + offset;
}

void Streams::Advance(Operand bytes) const {
  for (const Variable& base : bases_) base.Add(bytes);
}

Prefetcher::Prefetcher(Value args)
    : args_(args), next_(Load(kPointer, Field(offsetof(PrefetchArgs, next)))) {}

Value Prefetcher::Field(size_t offset) const {
  return args_ + static_cast<int64_t>(offsetof(MultiplyArgs, prefetch) + offset);
}

void Prefetcher::Step(int bytes) const {
  const auto lines = static_cast<int>(std::bit_ceil<uint64_t>(CeilDiv(bytes, kCacheLine)));
  const Value step = LoadInPlace(kI64, Field(offsetof(PrefetchArgs, step)));
  Prefetch(*next_, CacheLevel::kL2);
  if (lines > 1) {
    If(step > kCacheLine, [&] {
      const Value gap = step >> std::countr_zero<unsigned>(lines);
      Value line = *next_;
      for (int i = 1; i < lines; ++i) {
        line = Opaque(line + gap);
        Prefetch(line, CacheLevel::kL2);
      }
    });
  }
  next_.Add(step);
  const Value run_end = Field(offsetof(PrefetchArgs, run_end));
  If(
      *next_ >= LoadInPlace(kPointer, run_end),
      [&] {
        const Value end = LoadInPlace(kPointer, run_end) +
                          LoadInPlace(kI64, Field(offsetof(PrefetchArgs, run_stride)));
        Store(end, run_end);
        next_.Set(end - LoadInPlace(kI64, Field(offsetof(PrefetchArgs, run_bytes))));
      },
      {}, Odds::kUnlikely);
}

void Prefetcher::Save() const { Store(*next_, Field(offsetof(PrefetchArgs, next))); }

void SweepColumns(const Machine& machine, Value args, const TileShape& shape,
                  const std::function<Tile(Value, Value)>& compute) {
  const Value store = args + static_cast<int64_t>(offsetof(MultiplyArgs, store));
  const Variable rhs(INNERTILE_ARGUMENT(kPointer, rhs));
  const Variable done(Index(0));
  const auto first_column = [&] { return INNERTILE_ARGUMENT(kI64, first_column) + *done; };
  const auto columns_left = [&] { return INNERTILE_ARGUMENT(kI64, columns) - *done; };
  DoWhile([&] {
    PrefetchTile(shape.rows, shape.columns * shape.element_bytes, shape.element_bytes, store,
                 first_column());
    const Tile tile = compute(*rhs, columns_left());
    StoreTile(machine, tile, store, first_column(), columns_left());
    rhs.Add(INNERTILE_ARGUMENT(kI64, rhs_panel_stride) * shape.panels);
    done.Add(shape.columns);
    return columns_left() > 0;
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

Tile Current(const Accumulators& accumulators) {
  Tile tile;
  for (const auto& row : accumulators) {
    tile.emplace_back();
    for (const Variable& sum : row) tile.back().push_back(*sum);
  }
  return tile;
}

void OuterProduct(int rows, int vectors, const std::function<Value(int)>& lhs,
                  const std::function<Value(int)>& rhs,
                  const std::function<void(int, int, Value, Value)>& combine) {
  Values held;
  if (vectors <= rows) {
    for (int vector = 0; vector < vectors; ++vector) held.push_back(rhs(vector));
    for (int row = 0; row < rows; ++row) {
      const Value left = lhs(row);
      for (int vector = 0; vector < vectors; ++vector) combine(row, vector, left, held[vector]);
    }
  } else {
    for (int row = 0; row < rows; ++row) held.push_back(lhs(row));
    for (int vector = 0; vector < vectors; ++vector) {
      const Value right = rhs(vector);
      for (int row = 0; row < rows; ++row) combine(row, vector, held[row], right);
    }
  }
}

}  // namespace innertile
