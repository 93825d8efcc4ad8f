#include "codegen/multiply.h"

#include <bit>

#include "codegen/accumulate.h"
#include "codegen/tile_loop.h"
#include "model/arithmetic.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

int Log2(int power_of_two) { return std::countr_zero<unsigned>(power_of_two); }

class MultiplyEmitter {
 public:
  MultiplyEmitter(const Machine& machine, const MultiplyKey& key, Value args)
      : machine_(machine),
        key_(key),
        intrinsic_(*key.intrinsic),
        layout_(RhsLayout(intrinsic_, key.stored)),
        acc_type_(AccumulatorType(intrinsic_)),
        vector_values_(intrinsic_.lanes * intrinsic_.k),
        args_(args) {}

  void Emit() {
    if (key_.unbiases) SumRowsForBias();
    const int acc_bytes = Bytes(intrinsic_.acc);
    if (key_.form == RhsForm::kDots) {
      SweepColumns(machine_, args_, {key_.rows, key_.vectors, key_.vectors, acc_bytes},
                   [&](Value rhs, Value columns) { return DotProducts(rhs, columns); });
    } else {
      SweepColumns(machine_, args_,
                   {key_.rows, key_.vectors * intrinsic_.lanes, Panels(), acc_bytes},
                   [&](Value rhs, Value /*columns*/) { return OuterProducts(rhs); });
    }
  }

 private:
  [[nodiscard]] int Panels() const {
    return static_cast<int>(CeilDiv(key_.vectors, layout_.vectors));
  }
  [[nodiscard]] Type Operands(Element element) const {
    return TypeOf(element).Times(vector_values_);
  }
  [[nodiscard]] Value AsRhs(Value stored) const {
    return Convert(machine_, stored, key_.stored, intrinsic_.rhs);
  }
  [[nodiscard]] Streams LhsRows() const {
    const Value args = args_;
    return {INNERTILE_ARGUMENT(kPointer, lhs), INNERTILE_ARGUMENT(kI64, lhs_row_stride), key_.rows};
  }

  // The rhs arrives as B + 128. Starting each row at -128 * sum(its lhs) takes that out again.
  void SumRowsForBias() {
    const Value args = args_;
    const Value depth = INNERTILE_ARGUMENT(kI64, depth);
    row_starts_ = StackBuffer(int64_t{4} * key_.rows);
    For(0, Index(key_.rows), 1, [&](Value row) {
      const Value lhs =
          INNERTILE_ARGUMENT(kPointer, lhs) + row * INNERTILE_ARGUMENT(kI64, lhs_row_stride);
      const Variable sum(Constant(acc_type_, 0));
      For(0, depth, vector_values_, [&](Value k) {
        const Value values =
            LoadFirst(machine_, Operands(intrinsic_.lhs), lhs + k, Min(depth - k, vector_values_));
        sum.Set(Accumulate(machine_, intrinsic_, *sum, values,
                           Constant(Operands(intrinsic_.rhs), 128)));
      });
      Store(SumEach({*sum}) * -1, row_starts_ + row * 4);
    });
  }

  [[nodiscard]] Value RowStart(int row, Type type) const {
    return key_.unbiases ? Broadcast(type, row_starts_ + 4 * row) : Constant(type, 0);
  }

  void Update(const Accumulators& acc, const std::function<Value(int)>& lhs,
              const std::function<Value(int)>& rhs) const {
    OuterProduct(key_.rows, key_.vectors, lhs, rhs, [&](int row, int column, Value a, Value b) {
      acc[row][column].Set(Accumulate(machine_, intrinsic_, *acc[row][column], a, b));
    });
  }

  // In kRows the streams are the k rows of a step; in kPanels they are the tile's panels.
  [[nodiscard]] Value LoadRhs(const Streams& rhs, int vector) const {
    if (key_.form == RhsForm::kPanels) {
      const int64_t offset = int64_t{vector % layout_.vectors} * layout_.VectorBytes();
      return AsRhs(Load(Operands(key_.stored), rhs.At(vector / layout_.vectors, offset)));
    }
    const Type row_type = TypeOf(key_.stored).Times(intrinsic_.lanes);
    Values rows;
    for (int row = 0; row < intrinsic_.k; ++row) {
      rows.push_back(Load(row_type, rhs.At(row, int64_t{vector} * row_type.Bytes())));
    }
    return AsRhs(Interleave(rows));
  }

  // From L2 to L1. On Zen 3 this gains 2% for FMA, but costs as much where a step is two
  // instructions
  // and so already fills the dispatch slots.
  [[nodiscard]] bool PrefetchesPanel() const {
    return key_.form == RhsForm::kPanels && intrinsic_.temporaries == 0 && key_.rows >= 4 &&
           key_.vectors == layout_.vectors && key_.stored == intrinsic_.rhs;
  }

  void PrefetchPanel(const Streams& rhs) const {
    constexpr int64_t kStepsAhead = 12;
    for (int64_t line = 0; line < layout_.StepBytes(); line += kCacheLine) {
      Prefetch(rhs.At(0, kStepsAhead * layout_.StepBytes() + line), CacheLevel::kL1);
    }
  }

  [[nodiscard]] Tile OuterProducts(Value first_rhs) const {
    const Value args = args_;
    const bool in_rows = key_.form == RhsForm::kRows;
    const Value step_stride = INNERTILE_ARGUMENT(kI64, rhs_step_stride);
    const Streams rhs =
        in_rows ? Streams(first_rhs, step_stride, intrinsic_.k)
                : Streams(first_rhs, INNERTILE_ARGUMENT(kI64, rhs_panel_stride), Panels());
    const Streams lhs = LhsRows();
    const Prefetcher prefetcher(args);
    const Accumulators acc = MakeAccumulators(key_.rows, key_.vectors,
                                              [&](int row) { return RowStart(row, acc_type_); });
    const int64_t lhs_step = int64_t{intrinsic_.k} * Bytes(intrinsic_.lhs);
    const auto take_steps = [&](int count) {
      for (int step = 0; step < count; ++step) {
        Update(
            acc, [&](int row) { return Broadcast(acc_type_, lhs.At(row, step * lhs_step)); },
            [&](int vector) { return LoadRhs(rhs, vector); });
        if (PrefetchesPanel()) PrefetchPanel(rhs);
        rhs.Advance(step_stride * (in_rows ? intrinsic_.k : 1));
      }
      lhs.Advance(count * lhs_step);
    };
    const auto steps = [&] {
      return (INNERTILE_ARGUMENT(kI64, depth) + (intrinsic_.k - 1)) >> Log2(intrinsic_.k);
    };
    Repeat(steps() >> Log2(kStepsPerTurn), [&] {
      prefetcher.Step(kStepsPerTurn * key_.vectors * layout_.VectorBytes());
      take_steps(kStepsPerTurn);
    });
    prefetcher.Save();
    Repeat(steps() & (kStepsPerTurn - 1), [&] { take_steps(1); });
    return Current(acc);
  }

  [[nodiscard]] Tile DotProducts(Value first_rhs, Value columns_left) const {
    const Value args = args_;
    const Value column_stride = INNERTILE_ARGUMENT(kI64, rhs_panel_stride);
    Values columns;
    for (int column = 0; column < key_.vectors; ++column) {
      // Past the edge, the last column is read again, and its results are dropped.
      columns.push_back(first_rhs + Min(columns_left - 1, column) * column_stride);
    }
    const Streams lhs = LhsRows();
    const Accumulators acc =
        MakeAccumulators(key_.rows, key_.vectors, [&](int) { return Constant(acc_type_, 0); });
    const Type lhs_type = Operands(intrinsic_.lhs);
    const Type rhs_type = Operands(key_.stored);
    const Variable offset(Index(0));
    const Prefetcher prefetcher(args);
    Repeat(INNERTILE_ARGUMENT(kI64, depth) >> Log2(vector_values_), [&] {
      prefetcher.Step(key_.vectors * rhs_type.Bytes());
      Update(
          acc, [&](int row) { return Load(lhs_type, lhs.At(row, 0)); },
          [&](int column) { return AsRhs(Load(rhs_type, columns[column] + *offset)); });
      lhs.Advance(lhs_type.Bytes());
      offset.Add(rhs_type.Bytes());
    });
    prefetcher.Save();
    const Value rest = INNERTILE_ARGUMENT(kI64, depth) & (vector_values_ - 1);
    If(rest != 0, [&] {
      Update(
          acc, [&](int row) { return LoadFirst(machine_, lhs_type, lhs.At(row, 0), rest); },
          [&](int column) {
            return AsRhs(LoadFirst(machine_, rhs_type, columns[column] + *offset, rest));
          });
    });
    Tile tile;
    for (const Values& row : Current(acc)) {
      Value sums = SumEach(row);
      if (key_.unbiases) sums = sums + RowStart(static_cast<int>(tile.size()), sums.GetType());
      tile.push_back({sums});
    }
    return tile;
  }

  const Machine& machine_;
  const MultiplyKey& key_;
  const Intrinsic& intrinsic_;
  PanelLayout layout_;
  Type acc_type_;
  int vector_values_;
  Value args_;
  Value row_starts_;
};

}  // namespace

void EmitMultiply(const Machine& machine, const MultiplyKey& key, Value args) {
  MultiplyEmitter(machine, key, args).Emit();
}

void EmitPeak(const Machine& machine, const PeakKey& key, Value iterations) {
  const Intrinsic& intrinsic = *key.intrinsic;
  const Type type = AccumulatorType(intrinsic);
  // Normal numbers in every float format, so that no product takes a slow path.
  const Value bits = Constant(kI16.Times(type.Bytes() / 2), 0x3f35);
  const Variable lhs(Opaque(bits));
  const Value rhs = Opaque(bits);
  const int count = machine.unit.registers * 3 / 4;
  std::vector<Variable> sums;
  sums.reserve(count);
  for (int i = 0; i < count; ++i) sums.emplace_back(Opaque(Constant(type, 0)));
  Repeat(iterations, [&] {
    for (int i = 0; i < kPeakIntrinsicsPerIteration; ++i) {
      lhs.Set(Opaque(*lhs));  // or one product would serve all the sums
      sums[i % count].Set(Opaque(Accumulate(machine, intrinsic, *sums[i % count], *lhs, rhs)));
    }
  });
}

}  // namespace innertile
