#include "codegen/tile/tile_product.h"

#include <bit>
#include <map>

#include "codegen/tile/accumulate.h"
#include "codegen/tile/lhs_operands.h"
#include "codegen/tile/tile_loop.h"
#include "model/arithmetic.h"
#include "model/kernel_abi.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

Type OperandType(const Intrinsic& intrinsic, Element element) {
  return TypeOf(element).Times(intrinsic.lanes * intrinsic.k);
}

class TileEmitter {
 public:
  TileEmitter(const Machine& machine, const MultiplyKey& key, const PanelLayout& layout,
              const TileOperands& operands)
      : machine_(machine),
        key_(key),
        intrinsic_(*key.intrinsic),
        layout_(layout),
        in_(operands),
        acc_type_(AccumulatorType(intrinsic_)),
        views_(intrinsic_.Views()),
        lhs_streams_(static_cast<int>(CeilDiv(key.rows, intrinsic_.Rows()))),
        lhs_step_(intrinsic_.Rows() * intrinsic_.k * Bytes(intrinsic_.StoredLhs())) {
    if (in_.prefetching_args.Exists())
      prefetcher_.emplace(INNERTILE_ADDRESS(in_.prefetching_args, MultiplyArgs, prefetch));
  }

  [[nodiscard]] Tile OuterProducts() const {
    const bool in_rows = key_.form == RhsForm::kRows;
    const Streams rhs = in_rows ? Streams(in_.rhs, in_.rhs_step_stride, intrinsic_.k)
                                : Streams(in_.rhs, in_.rhs_panel_stride,
                                          static_cast<int>(CeilDiv(key_.vectors, layout_.vectors)));
    const Streams lhs(in_.lhs, in_.lhs_row_stride, lhs_streams_);
    const Accumulators acc = StartingSums();
    const auto take_steps = [&](int count) {
      LhsOperands operands(intrinsic_, lhs, 0, count);
      for (int step = 0; step < count; ++step) {
        if (views_ > 1) {
          TakeStepInViews(acc, lhs, step, rhs);
        } else if (key_.lhs_by_columns) {
          Update(
              acc, [&](int row) { return Broadcast(acc_type_, lhs.At(row, 0)); },
              [&](int vector) { return LoadRhs(rhs, vector); });
          lhs.Advance(in_.lhs_step_stride);
        } else {
          Update(
              acc, [&](int row) { return operands.At(row, step); },
              [&](int vector) { return LoadRhs(rhs, vector); });
        }
        if (PrefetchesPanel()) PrefetchPanel(rhs);
        rhs.Advance(in_.rhs_step_stride * (in_rows ? intrinsic_.k : 1));
      }
      if (!key_.lhs_by_columns) lhs.Advance(count * lhs_step_);
    };
    std::optional<Streams> upcoming;
    if (in_.upcoming.count > 0)
      upcoming.emplace(in_.upcoming.first, in_.upcoming.stride, in_.upcoming.count);
    Repeat(Steps() >> Log2(kStepsPerTurn), [&] {
      for (int row = 0; row < in_.upcoming.count; ++row)
        Prefetch(upcoming->At(row, 0), CacheLevel::kL2);
      if (upcoming) upcoming->Advance(in_.upcoming.turn_bytes);
      if (prefetcher_) prefetcher_->Step(kStepsPerTurn * key_.vectors * layout_.VectorBytes());
      take_steps(kStepsPerTurn);
    });
    if (prefetcher_) prefetcher_->Save();
    const Value rest = Steps() & (kStepsPerTurn - 1);
    if (const std::optional<int64_t> known = rest.Known()) {
      take_steps(static_cast<int>(*known));
    } else {
      Repeat(rest, [&] { take_steps(1); });
    }
    return ValuesOf(acc);
  }

  [[nodiscard]] Tile ThroughUkernel() const {
    const Tile start = ValuesOf(StartingSums());
    const int rows = lhs_streams_ * views_;
    const int vectors = key_.vectors * views_;
    const Value sums = LocalBuffer(int64_t{rows} * vectors * acc_type_.Bytes());
    const auto address = [&](int i) { return sums + i * acc_type_.Bytes(); };
    for (int i = 0; i < rows * vectors; ++i) Store(start[i / vectors][i % vectors], address(i));
    const auto call = [&](Value first_step, Value turns, int steps_per_turn) {
      CallFunction(in_.ukernel, std::nullopt,
                   Values{in_.lhs + first_step * lhs_step_, in_.lhs_row_stride,
                          in_.rhs + first_step * layout_.StepBytes(), sums, turns,
                          Constant(kI32, lhs_streams_), Constant(kI32, key_.vectors),
                          Constant(kI32, steps_per_turn)});
    };
    call(Index(0), Steps() >> Log2(kStepsPerTurn), kStepsPerTurn);
    call(Steps() & -kStepsPerTurn, Steps() & (kStepsPerTurn - 1), 1);
    Tile tile(rows);
    for (int i = 0; i < rows * vectors; ++i)
      tile[i / vectors].push_back(Load(acc_type_, address(i)));
    return tile;
  }

  [[nodiscard]] Tile DotProducts() const {
    Values columns;
    for (int column = 0; column < key_.vectors; ++column) {
      // Past the edge, the last column is read again, and its results are dropped.
      columns.push_back(in_.rhs + Min(in_.columns - 1, column) * in_.rhs_panel_stride);
    }
    const Streams lhs(in_.lhs, in_.lhs_row_stride, key_.rows);
    const Accumulators acc =
        MakeAccumulators(key_.rows, key_.vectors, [&](int) { return Constant(acc_type_, 0); });
    const Type lhs_type = OperandType(intrinsic_, intrinsic_.lhs);
    const Type rhs_type = OperandType(intrinsic_, key_.stored);
    const Variable offset(Index(0));
    const auto take_steps = [&](int steps, Value count) {
      for (int64_t step = 0; step < steps; ++step) {
        const auto left = [&](int row) {
          return LoadFirst(machine_, lhs_type, lhs.At(row, step * lhs_type.Bytes()), count);
        };
        const auto right = [&](int column) {
          const Value address = columns[column] + *offset + step * rhs_type.Bytes();
          return AsRhs(LoadFirst(machine_, rhs_type, address, count));
        };
        Update(acc, left, right);
      }
      lhs.Advance(steps * lhs_type.Bytes());
      offset.Add(steps * rhs_type.Bytes());
    };
    const Value whole_steps = in_.depth >> Log2(lhs_type.lanes);
    Repeat(whole_steps >> Log2(kDotStepsPerTurn), [&] {
      if (prefetcher_) prefetcher_->Step(kDotStepsPerTurn * key_.vectors * rhs_type.Bytes());
      take_steps(kDotStepsPerTurn, Index(lhs_type.lanes));
    });
    if (prefetcher_) prefetcher_->Save();
    Repeat(whole_steps & (kDotStepsPerTurn - 1), [&] { take_steps(1, Index(lhs_type.lanes)); });
    const Value rest = in_.depth & (lhs_type.lanes - 1);
    If(rest != 0, [&] { take_steps(1, rest); });

    Tile tile;
    for (const Values& row : ValuesOf(acc)) {
      Value sums = SumEach(row);
      if (key_.unbiases) sums = sums + RowStart(static_cast<int>(tile.size()), sums.GetType());
      tile.push_back({sums});
    }
    return tile;
  }

 private:
  [[nodiscard]] Value Steps() const {
    return (in_.depth + (intrinsic_.k - 1)) >> Log2(intrinsic_.k);
  }

  [[nodiscard]] Value AsRhs(Value stored) const {
    return Convert(machine_, stored, key_.stored, intrinsic_.rhs);
  }

  [[nodiscard]] Value RowStart(int row, Type type) const {
    return key_.unbiases ? Broadcast(type, in_.row_starts + 4 * row) : Constant(type, 0);
  }

  [[nodiscard]] Accumulators StartingSums() const {
    return MakeAccumulators(lhs_streams_ * views_, key_.vectors * views_,
                            [&](int row) { return RowStart(row, acc_type_); });
  }

  void Update(const Accumulators& acc, const std::function<Value(int)>& lhs,
              const std::function<Value(int)>& rhs) const {
    const int rows = static_cast<int>(acc.size());
    const int vectors = static_cast<int>(acc[0].size());
    const Tile sums = AddOuterProduct(machine_, intrinsic_, rows, vectors, lhs, rhs,
                                      [&](int row, int vector) { return *acc[row][vector]; });
    for (int i = 0; i < rows * vectors; ++i)
      acc[i / vectors][i % vectors].Set(sums[i / vectors][i % vectors]);
  }

  // In kRows the streams are the k rows of a step; in kPanels they are the tile's panels.
  [[nodiscard]] Value LoadRhs(const Streams& rhs, int vector) const {
    const bool is_ragged = vector == key_.vectors - 1 && in_.last_lanes.Exists();
    const Value lanes = is_ragged ? in_.last_lanes : Index(intrinsic_.lanes);
    if (key_.form == RhsForm::kPanels) {
      const int64_t offset = int64_t{vector % layout_.vectors} * layout_.VectorBytes();
      if (intrinsic_.AccumulatorRegisters() > 1) {
        return LoadByRegister(machine_, RhsType(intrinsic_),
                              rhs.At(vector / layout_.vectors, offset));
      }
      return AsRhs(LoadFirst(machine_, OperandType(intrinsic_, key_.stored),
                             rhs.At(vector / layout_.vectors, offset), lanes * intrinsic_.k));
    }
    const Type row_type = TypeOf(key_.stored).Times(intrinsic_.lanes);
    Values rows;
    for (int row = 0; row < intrinsic_.k; ++row) {
      const Value address = rhs.At(row, int64_t{vector} * row_type.Bytes());
      rows.push_back(LoadFirst(machine_, row_type, address, lanes));
    }
    return AsRhs(Interleave(rows));
  }

  void TakeStepInViews(const Accumulators& acc, const Streams& lhs, int step,
                       const Streams& rhs) const {
    const auto lhs_address = [&](int stream) { return lhs.At(stream, int64_t{step} * lhs_step_); };
    const Swizzle* swizzle = intrinsic_.swizzle;

    Values left;
    Values right;
    for (int stream = 0; stream < lhs_streams_; ++stream) {
      const Value stored = Load(OperandType(intrinsic_, swizzle->stored), lhs_address(stream));
      left.push_back(Convert(machine_, stored, swizzle->stored, intrinsic_.lhs));
    }
    for (int vector = 0; vector < key_.vectors; ++vector) right.push_back(LoadRhs(rhs, vector));
    const auto view = [&](const Values& operands, int number, int (*source)(int, int)) {
      // The operand is pinned, or LLVM would shuffle the narrow values and widen each view by
      // itself.
      return Shuffle(Pin(machine_, BitCast(operands[number / views_], acc_type_)), acc_type_.lanes,
                     [&](int lane) { return source(number % views_, lane); });
    };
    Update(
        acc, [&](int number) { return view(left, number, swizzle->row); },
        [&](int number) { return view(right, number, swizzle->column); });
  }

  // Says whether the kernel fetches its panel from L2 to L1. On Zen 3 this gains 2% for FMA, but
  // costs as much where a step is two instructions and so already fills the dispatch slots. Arm's
  // cores have few of those too.
  [[nodiscard]] bool PrefetchesPanel() const {
    const std::optional<int64_t> depth = in_.depth.Known();
    const bool fits_l1 = depth && *depth <= 128;
    return key_.form == RhsForm::kPanels && intrinsic_.temporaries == 0 && key_.rows >= 4 &&
           key_.vectors == layout_.vectors && key_.stored == intrinsic_.rhs && !fits_l1 &&
           !HoldsLhs(intrinsic_);
  }

  void PrefetchPanel(const Streams& rhs) const {
    for (int64_t line = 0; line < layout_.StepBytes(); line += kCacheLine) {
      Prefetch(rhs.At(0, kPanelStepsAhead * layout_.StepBytes() + line), CacheLevel::kL1);
    }
  }

  const Machine& machine_;
  const MultiplyKey& key_;
  const Intrinsic& intrinsic_;
  const PanelLayout& layout_;
  const TileOperands& in_;
  Type acc_type_;
  int views_;
  int lhs_streams_;
  int lhs_step_;
  std::optional<Prefetcher> prefetcher_;
};

// Picks one row of C from one intrinsic's accumulators, which begin at sums[top][left].
Value PickRow(const Swizzle& swizzle, const Tile& sums, int top, int left, int row) {
  const int lanes = sums[0][0].Lanes();
  Value picked = sums[top][left];
  for (int i = 0; i < swizzle.views; ++i) {
    for (int j = 0; j < swizzle.views; ++j) {
      std::map<int, int> lane_of_column;
      for (int lane = 0; lane < lanes; ++lane) {
        if (swizzle.row(i, lane) == row) lane_of_column[swizzle.column(j, lane)] = lane;
      }
      if (lane_of_column.empty()) continue;
      picked = Shuffle(picked, sums[top + i][left + j], lanes, [&](int column) {
        return lane_of_column.contains(column) ? lanes + lane_of_column[column] : column;
      });
    }
  }
  return picked;
}

}  // namespace

Value RowStartsForBias(const Machine& machine, const MultiplyKey& key,
                       const TileOperands& operands) {
  const Intrinsic& intrinsic = *key.intrinsic;
  const Type type = OperandType(intrinsic, intrinsic.lhs);
  const Streams lhs(operands.lhs, operands.lhs_row_stride, key.rows);
  const Value zero = Constant(AccumulatorType(intrinsic), 0);
  const Accumulators sums = MakeAccumulators(key.rows, 1, [&](int) { return zero; });
  For(0, operands.depth, type.lanes, [&](Value k) {
    const Value count = Min(operands.depth - k, type.lanes);
    for (int row = 0; row < key.rows; ++row) {
      const Value values = LoadFirst(machine, type, lhs.At(row, 0), count);
      sums[row][0].Set(Accumulate(machine, intrinsic, *sums[row][0], values, Constant(type, 128)));
    }
    lhs.Advance(type.Bytes());
  });
  Values rows(std::bit_ceil<unsigned>(key.rows), zero);
  for (int row = 0; row < key.rows; ++row) rows[row] = *sums[row][0];
  const Value starts = LocalBuffer(4 * std::ssize(rows));
  StoreInPlace(SumEach(rows) * -1, starts);
  return starts;
}

Tile TileProduct(const Machine& machine, const MultiplyKey& key, const PanelLayout& layout,
                 const TileOperands& operands) {
  const TileEmitter emitter(machine, key, layout, operands);
  if (!operands.ukernel.empty()) return emitter.ThroughUkernel();
  return key.form == RhsForm::kDots ? emitter.DotProducts() : emitter.OuterProducts();
}

Tile Unswizzle(const Intrinsic& intrinsic, const Tile& sums) {
  const Swizzle* swizzle = intrinsic.swizzle;
  if (swizzle == nullptr) return sums;
  Tile tile;
  for (int top = 0; top < std::ssize(sums); top += swizzle->views) {
    for (int row = 0; row < swizzle->rows; ++row) {
      tile.emplace_back();
      for (int left = 0; left < std::ssize(sums[0]); left += swizzle->views) {
        tile.back().push_back(Slice(PickRow(*swizzle, sums, top, left, row), 0, intrinsic.lanes));
      }
    }
  }
  return tile;
}

}  // namespace innertile
