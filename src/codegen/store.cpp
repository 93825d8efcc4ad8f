#include "codegen/store.h"

#include "codegen/activation.h"
#include "model/arithmetic.h"
#include "model/kernel_abi.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

#define STORE_FIELD(type, field) INNERTILE_FIELD(type, store, StoreArgs, field)

Value HasStep(Value store, int64_t step) { return (STORE_FIELD(kI64, steps) & step) != 0; }

// Of the last vector of each row, only `last_lanes` are stored.
void StoreFromRegisters(const Machine& machine, const Tile& tile, Value store, Value first_column,
                        Value last_lanes) {
  const Type type = tile[0][0].GetType();
  std::vector<Variable> sums;
  for (const Values& row : tile) {
    for (const Value vector : row) sums.emplace_back(vector);
  }
  const auto for_each_vector =
      [&](const std::function<void(const Variable&, Value, Value)>& visit) {
        const Value row_stride = STORE_FIELD(kI64, row_stride);
        Value row = STORE_FIELD(kPointer, out) + first_column * (type.bits / 8);
        const int vectors = static_cast<int>(tile[0].size());
        for (int i = 0; i < std::ssize(sums); ++i) {
          const int vector = i % vectors;
          if (i > 0 && vector == 0) row = Opaque(row + row_stride);
          visit(sums[i], row + vector * type.Bytes(),
                vector == vectors - 1 ? last_lanes : Index(type.lanes));
        }
      };
  If(
      HasStep(store, kTimesAlpha),
      [&] {
        const Value alpha = Splat(STORE_FIELD(type.Scalar(), alpha), type.lanes);
        for (const Variable& sum : sums) sum.Set(*sum * alpha);
      },
      {}, Odds::kUnlikely);
  If(HasStep(store, kPlusBetaC), [&] {
    const Value beta = Splat(STORE_FIELD(type.Scalar(), beta), type.lanes);
    const auto add_scaled = [&] {
      for_each_vector([&](const Variable& sum, Value address, Value lanes) {
        sum.Set(MultiplyAdd(machine, LoadFirst(machine, type, address, lanes), beta, *sum));
      });
    };
    const auto add = [&] {
      for_each_vector([&](const Variable& sum, Value address, Value lanes) {
        sum.Add(LoadFirst(machine, type, address, lanes));
      });
    };
    If(STORE_FIELD(type.Scalar(), beta) == 1, add, add_scaled, Odds::kLikely);
  });
  for_each_vector([&](const Variable& sum, Value address, Value lanes) {
    StoreFirst(machine, *sum, address, lanes);
  });
}

void StoreThroughFinish(const Machine& machine, const Tile& tile, Value store, Value first_column,
                        Value columns) {
  const int vector_bytes = tile[0][0].GetType().Bytes();
  const auto rows = static_cast<int64_t>(tile.size());
  const auto row_bytes = static_cast<int64_t>(tile[0].size()) * vector_bytes;
  // The finish kernel reads whole vectors, which may be wider than a row.
  const Value buffer = LocalBuffer(rows * row_bytes + machine.unit.bytes);
  // Stale bytes in the spare lanes could raise a floating-point exception.
  if (row_bytes % machine.unit.bytes != 0) {
    Store(Constant(kI8.Times(machine.unit.bytes), 0), buffer + rows * row_bytes);
  }
  SpillTile(tile, buffer);
  Call(STORE_FIELD(kPointer, finish),
       Values{store, buffer, Index(row_bytes), Index(rows), columns, first_column});
}

// One vector of one row of C.
class FinishStep {
 public:
  FinishStep(const Machine& machine, const FinishKey& key, Value store, Value row, Value column,
             Value count)
      : machine_(machine),
        key_(key),
        lanes_(machine.unit.bytes / Bytes(key.acc)),
        math_(EpilogueType(key.result)),
        store_(store),
        row_(row),
        column_(column),
        count_(count) {}

  void Run(Value sums_address, Value out_row) const {
    const Value store = store_;
    const Value out = out_row + column_ * STORE_FIELD(kI64, column_stride);
    const Variable x(
        Convert(machine_, AddPartials(Load(Vector(key_.acc), sums_address)), key_.acc, math_));
    const auto scale_by = [&](Value scale) {
      If(scale != 0, [&] { x.Set(*x * LoadEpilogueVector(scale)); });
    };
    scale_by(STORE_FIELD(kPointer, weight_scale));
    If(HasStep(store, kTimesAlpha),
       [&] { x.Set(*x * Splat(STORE_FIELD(TypeOf(math_), alpha), lanes_)); });
    scale_by(STORE_FIELD(kPointer, scale));
    If(HasStep(store, kPlusBetaC), [&] {
      x.Set(MultiplyAdd(machine_, Convert(machine_, LoadOut(out), key_.result, math_),
                        Splat(STORE_FIELD(TypeOf(math_), beta), lanes_), *x));
    });
    const Value bias = STORE_FIELD(kPointer, bias);
    If(bias != 0, [&] { x.Add(LoadEpilogueVector(bias)); });
    ApplyActivation(x);
    StoreOut(Convert(machine_, *x, math_, key_.result), out);
  }

 private:
  [[nodiscard]] Type Vector(Element element) const { return TypeOf(element).Times(lanes_); }

  [[nodiscard]] Value LoadRun(Element element, Value address) const {
    return LoadUpTo(machine_, Vector(element), address, count_);
  }

  [[nodiscard]] Value AddPartials(Value sums) const {
    const Value store = store_;
    const Variable total(sums);
    For(0, STORE_FIELD(kI64, partial_count), 1, [&](Value partial) {
      total.Add(LoadRun(
          key_.acc, STORE_FIELD(kPointer, partials) + partial * STORE_FIELD(kI64, partial_stride) +
                        row_ * STORE_FIELD(kI64, partial_row_stride) + column_ * Bytes(key_.acc)));
    });
    return *total;
  }

  [[nodiscard]] Value LoadEpilogueVector(Value values) const {
    return IfElse(
        HasStep(store_, kVectorsPerRow),
        [&] { return Splat(Load(TypeOf(math_), values + row_ * Bytes(math_)), lanes_); },
        [&] { return LoadRun(math_, values + column_ * Bytes(math_)); });
  }

  void ApplyActivation(const Variable& x) const {
    const Value store = store_;
    const Value chosen = STORE_FIELD(kI64, activation);
    If(chosen != 0, [&] {
      const auto last = static_cast<int>(IsFloat(math_) ? Activation::kSilu : Activation::kRelu);
      for (int each = 1; each <= last; ++each) {
        If(chosen == each, [&] { x.Set(Activate(machine_, static_cast<Activation>(each), *x)); });
      }
    });
  }

  [[nodiscard]] Value LoadOut(Value out) const {
    const Value store = store_;
    const Value stride = STORE_FIELD(kI64, column_stride);
    return IfElse(
        stride == Bytes(key_.result), [&] { return LoadRun(key_.result, out); },
        [&] { return GatherFirst(Vector(key_.result), out, stride, Min(count_, lanes_)); });
  }

  void StoreOut(Value result, Value out) const {
    const Value store = store_;
    const Value stride = STORE_FIELD(kI64, column_stride);

    If(
        stride == Bytes(key_.result), [&] { StoreUpTo(machine_, result, out, count_); },
        [&] { StoreStrided(result, out, stride); }, Odds::kLikely);
  }

  // One value at a time, which beats the scatter instructions.
  void StoreStrided(Value result, Value out, Value stride) const {
    const Type scalar = result.GetType().Scalar();
    const Value staging = LocalBuffer(result.GetType().Bytes());
    StoreInPlace(result, staging);
    const Variable to(out);
    const auto store = [&](Value lane) {
      Store(LoadInPlace({Kind::kInteger, scalar.bits}, staging + lane * scalar.Bytes()), *to);
      to.Add(stride);
    };
    If(
        count_ >= lanes_,
        [&] {
          for (int lane = 0; lane < lanes_; ++lane) store(Index(lane));
        },
        [&] { For(0, count_, 1, store); });
  }

  const Machine& machine_;
  const FinishKey& key_;
  int lanes_;
  Element math_;
  Value store_;
  Value row_;
  Value column_;
  Value count_;
};

}  // namespace

void SpillTile(const Tile& tile, Value buffer) {
  int64_t offset = 0;
  for (const Values& row : tile) {
    for (const Value vector : row) {
      Store(vector, buffer + offset);
      offset += vector.GetType().Bytes();
    }
  }
}

void StoreTile(const Machine& machine, const Tile& tile, Value store, Value first_column,
               Value columns) {
  const int lanes = tile[0][0].Lanes();
  const int width = static_cast<int>(tile[0].size()) * lanes;
  const bool masks = machine.unit.MasksFreely();
  const Value last_lanes = masks ? Min(columns, width) - (width - lanes) : Index(lanes);
  If((columns > width - (masks ? lanes : 1)) & ((STORE_FIELD(kI64, steps) & kNeedsFinish) == 0),
     [&] { StoreFromRegisters(machine, tile, store, first_column, last_lanes); },
     [&] { StoreThroughFinish(machine, tile, store, first_column, Min(columns, width)); },
     Odds::kLikely);
}

void PrefetchTile(int rows, int row_bytes, int element_bytes, Value store, Value first_column) {
  const Value row_stride = STORE_FIELD(kI64, row_stride);
  Value row = STORE_FIELD(kPointer, out) + first_column * element_bytes;
  for (int i = 0; i < rows; ++i) {
    if (i > 0) row = Opaque(row + row_stride);
    // Counted from the end: if C is not aligned, the tile before has touched the first line.
    for (int offset = row_bytes - 1; offset >= 0; offset -= kCacheLine) {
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
      FinishStep(machine, key, store, row, first_column + column, columns - column)
          .Run(sums_row + column * Bytes(key.acc), out_row);
    });
  });
}

#undef STORE_FIELD

}  // namespace innertile
