#include "codegen/quantized/block_multiply.h"

#include <optional>

#include "codegen/epilogue/store.h"
#include "codegen/quantized/block_weights.h"
#include "codegen/tile/accumulate.h"
#include "codegen/tile/lhs_operands.h"
#include "codegen/tile/tile_loop.h"
#include "codegen/tile/tile_product.h"
#include "model/arithmetic.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

// A kernel keeps these registers free of sums, for operands, masks and the steps of decoding.
constexpr int kWorkingRegisters = 9;

// A slow tile changes only once a run. It lives on the stack if the registers are better spent.
class SlowTile {
 public:
  SlowTile(int rows, int vectors, Type type, bool in_registers) : vectors_(vectors), type_(type) {
    const Value zero = Constant(type, 0);
    if (in_registers) {
      registers_ = MakeAccumulators(rows, vectors_, [&](int) { return zero; });
      return;
    }
    memory_ = LocalBuffer(int64_t{rows} * vectors_ * type.Bytes());
    for (int i = 0; i < rows * vectors_; ++i) Set(i / vectors_, i % vectors_, zero);
  }

  [[nodiscard]] Value Get(int row, int vector) const {
    return memory_.Exists() ? LoadInPlace(type_, Address(row, vector)) : *registers_[row][vector];
  }

  void Set(int row, int vector, Value value) const {
    if (memory_.Exists()) {
      StoreInPlace(value, Address(row, vector));
    } else {
      registers_[row][vector].Set(value);
    }
  }

 private:
  [[nodiscard]] Value Address(int row, int vector) const {
    return memory_ + (row * vectors_ + vector) * type_.Bytes();
  }

  int vectors_;
  Type type_;
  Accumulators registers_;
  Value memory_;
};

// A row of a tile here is one row of intrinsics, and its floats are in their accumulators' order.
class BlockMultiplyEmitter {
 public:
  BlockMultiplyEmitter(const Machine& machine, const BlockMultiplyKey& key, Value args)
      : machine_(machine),
        scheme_(key.scheme),
        intrinsic_(key.GetIntrinsic()),
        real_rows_(key.rows),
        rows_(static_cast<int>(CeilDiv(key.rows, intrinsic_.Rows()))),
        vectors_(key.Vectors()),
        decodes_(key.form != BlockForm::kExpanded),
        pair_intrinsic_(scheme_.PairIntrinsic()),
        weights_(MakeBlockWeights(machine, key, args)),
        sizes_(weights_->GetSizes()),
        places_(PlacesOf(scheme_, intrinsic_)),
        floats_(kF32.Times(scheme_.Lanes() * intrinsic_.Rows())),
        words_(floats_.AsInteger()),
        args_(args) {
    if (SumsInMantissa()) mantissa_starts_ = MantissaStarts();
    if (intrinsic_.Rows() > 1) pairs_ = PairActivations(scheme_, GivenLhs(), real_rows_, Blocks());
  }

  Tile ComputeTile(Value first_rhs) {
    const LhsRows given = GivenLhs();
    const Streams plain_lhs(given.first, given.stride, real_rows_);
    const Streams lhs = pairs_ ? Streams(pairs_->first, pairs_->stride, rows_) : plain_lhs;
    weights_->StartPanel(first_rhs, Blocks());
    const Prefetcher prefetcher(INNERTILE_ADDRESS(args_, MultiplyArgs, prefetch));
    const SlowTile totals(rows_, vectors_, floats_, TilesFit(scheme_.HasSubScales() ? 3 : 2));
    Repeat(Blocks(), [&] {
      weights_->StartBlock();
      if (IsFolded()) {
        AddFolded(lhs, prefetcher, totals);
      } else if (scheme_.HasSubScales()) {
        AddGroups(lhs, prefetcher, totals);
      } else {
        StartTurn(prefetcher, 0);
        AddBlock(lhs, totals);
        weights_->EndSlice();
      }
      if (scheme_.minimums == Minimums::kPerGroup) AddSubMinimums(plain_lhs, lhs, totals);
      lhs.Advance(places_.bytes);
      if (pairs_) plain_lhs.Advance(scheme_.ActivationBytes());
    });
    prefetcher.Save();
    Tile tile(rows_);
    ForEach([&](int row, int vector) { tile[row].push_back(totals.Get(row, vector)); });
    tile = Unswizzle(intrinsic_, tile);
    tile.resize(real_rows_);
    return tile;
  }

 private:
  using Getter = std::function<Value(int, int)>;

  static Getter GetterOf(const SlowTile& tile) {
    return [&tile](int row, int vector) { return tile.Get(row, vector); };
  }

  [[nodiscard]] LhsRows GivenLhs() const {
    const Value args = args_;
    return {INNERTILE_ARGUMENT(kPointer, lhs), INNERTILE_ARGUMENT(kI64, lhs_row_stride)};
  }
  [[nodiscard]] Value Blocks() const {
    const Value args = args_;
    return (INNERTILE_ARGUMENT(kI64, depth) + (scheme_.block - 1)) >> Log2(scheme_.block);
  }
  [[nodiscard]] bool TilesFit(int tiles) const {
    // AVX-512 takes a constant from memory as cheaply as from a register.
    int working = kWorkingRegisters - (machine_.unit.MasksFreely() ? 1 : 0);
    if (HoldsLhs(intrinsic_)) working = rows_ + (decodes_ ? kWorkingRegisters : 2);
    return tiles * rows_ * intrinsic_.Rows() * vectors_ + working <= machine_.unit.registers;
  }
  // A kernel that decodes reads its weights once, so it must fetch as much as it reads.
  void StartTurn(const Prefetcher& prefetcher, int turn) const {
    const int bytes =
        sizes_.header_bytes + scheme_.block / sizes_.slice_values * sizes_.slice_bytes;
    prefetcher.Step(bytes * kBlockTurnValues / scheme_.block,
                    decodes_ ? Prefetcher::Pace::kFull : Prefetcher::Pace::kAsNeeded);
    weights_->StartTurn(turn);
  }
  [[nodiscard]] bool HasLevels() const { return !decodes_ && scheme_.ExpandsToLevels(); }
  [[nodiscard]] bool IsFolded() const { return !decodes_ && scheme_.folds_sub_scales; }
  // A run that starts from the bits of kWholeMantissa becomes a float by one subtraction.
  [[nodiscard]] bool SumsInMantissa() const {
    return HasLevels() && machine_.unit.converts_i32_slowly && !IsFolded();
  }

  void ForEach(const std::function<void(int, int)>& visit) const {
    for (int i = 0; i < rows_ * vectors_; ++i) visit(i / vectors_, i % vectors_);
  }

  void Update(Tile& tile, const Intrinsic& intrinsic, const std::function<Value(int)>& lhs,
              const std::function<Value(int)>& rhs, const Getter& start) const {
    OuterProduct(intrinsic, static_cast<int>(tile.size()), vectors_, lhs, rhs,
                 [&](int row, int vector, Value a, Value b) {
                   Value& sum = tile[row][vector];
                   sum = Accumulate(machine_, intrinsic, sum.Exists() ? sum : start(row, vector), a,
                                    b);
                 });
  }

  // Gives the float at `offset` in the activation block of each of a tile row's rows, in every
  // column.
  [[nodiscard]] Value RowFloat(const Streams& lhs, int row, int offset) const {
    if (!pairs_) return Broadcast(floats_, lhs.At(row, offset));
    const Value half = Load(floats_.Times(floats_.lanes / 2), lhs.At(row, offset));
    return Concatenate(Values{half, half});
  }

  // Loading these, unlike copying a register, leaves the arithmetic units alone.
  [[nodiscard]] Value MantissaStarts() const {
    const std::vector<float> starts(static_cast<size_t>(vectors_) * words_.lanes, kWholeMantissa);
    return Opaque(ConstantBytes("whole_mantissa" + std::to_string(starts.size()),
                                std::as_bytes(std::span(starts))));
  }

  // Adds the products of `count` values, from `first` values into a slice, to what `start` gives.
  Tile Multiply(const Streams& lhs, int first, int count, const Getter& start) {
    const auto parts = [&](int values) {
      return values / kStepValues * scheme_.PartsPerStep() / intrinsic_.Rows();
    };
    LhsOperands operands(intrinsic_, lhs,
                         int64_t{first} * scheme_.PartsPerStep() * intrinsic_.Rows(), parts(count));
    Tile sums(rows_, Values(vectors_));
    for (int i = 0; i < parts(count); ++i) {
      Update(
          sums, intrinsic_, [&](int row) { return operands.At(row, i); },
          [&](int vector) { return weights_->Part(vector, parts(first) + i); }, start);
    }
    return sums;
  }

  // The integer sums of the run that begins `first` values into a slice. `lhs` points at the
  // slice's values, and `start_shift` corrects for the runs' starts being closer together.
  Tile Run(const Streams& lhs, Value start_shift, int first) {
    const int starts = scheme_.ActivationStartsOffset() + 4 * (first / scheme_.run);
    Values row_starts(rows_);
    const auto start = [&](int row, int vector) {
      if (SumsInMantissa()) {
        if (vector == 0) {
          const Type type = words_.Times(vectors_ * words_.lanes);
          row_starts[row] = pairs_ ? LoadByRegister(machine_, type, mantissa_starts_)
                                   : Load(type, mantissa_starts_);
        }
        return Slice(row_starts[row], vector * words_.lanes, words_.lanes);
      }
      if (!row_starts[row].Exists()) {
        row_starts[row] = scheme_.has_zero && !HasLevels()
                              ? Broadcast(words_, lhs.At(row, starts) + start_shift)
                              : Constant(words_, 0);
      }
      return BitCast(row_starts[row], AccumulatorType(intrinsic_));
    };
    Tile sums = Multiply(lhs, first, scheme_.run, start);
    if (SumsInMantissa()) {
      // The constant is loaded anew, since no register is free to keep it through a run.
      const Value one = LoadInPlace(kF32.Times(scheme_.Lanes()), mantissa_starts_);
      whole_mantissa_ = Concatenate(Values(intrinsic_.Rows(), one));
    }
    return sums;
  }

  // This gives a value for each vector. Where the tile leaves no register, as on x86 with expanded
  // weights, the value is loaded at each use.
  using PerVector = std::function<Value(int)>;
  [[nodiscard]] PerVector FromHeader(Value (BlockWeights::*field)(int)) const {
    const auto read = [=, this](int vector) { return (*weights_.*field)(vector); };
    if (!decodes_ && !HoldsLhs(intrinsic_)) return read;
    Values values;
    for (int vector = 0; vector < vectors_; ++vector) values.push_back(read(vector));
    return [values](int vector) { return values[vector]; };
  }

  [[nodiscard]] PerVector Scales() const {
    return scheme_.has_scale ? FromHeader(&BlockWeights::Scale) : nullptr;
  }

  [[nodiscard]] Value AsFloats(Value sums) const {
    if (sums.GetType().kind == Kind::kFloat) return sums;
    if (sums.GetType().bits == 16) {
      sums = Accumulate(machine_, pair_intrinsic_, Constant(words_, 0), Constant(sums.GetType(), 1),
                        sums);
    }
    return SignedCast(sums, kF32);
  }

  [[nodiscard]] Value RunAsFloats(Value sums) const {
    return SumsInMantissa() ? BitCast(sums, floats_) - whole_mantissa_ : AsFloats(sums);
  }

  // totals = before + (sums * the weights' scales) * the activations' scale
  // The two scales are never multiplied by themselves, since that product can be denormal, and
  // slow.
  void AddScaled(const Getter& sums, const Streams& lhs, const PerVector& scales,
                 const SlowTile& totals, const Getter& before) const {
    Value row_scale;
    ForEach([&](int row, int vector) {
      Value floats = Pin(machine_, AsFloats(sums(row, vector)));
      if (scales) floats = Pin(machine_, floats * scales(vector));
      const Value addend = before(row, vector);
      if (vector == 0) row_scale = RowFloat(lhs, row, places_.scale);
      totals.Set(row, vector, MultiplyAdd(machine_, floats, row_scale, addend));
    });
  }

  void AddSubScaled(const Tile& sums, int group, const SlowTile& block_sums) {
    for (int vector = 0; vector < vectors_; ++vector) {
      const Value scale = weights_->SubScale(vector, group);
      for (int row = 0; row < rows_; ++row) {
        const Value before = block_sums.Get(row, vector);
        const Value run = sums[row][vector];
        block_sums.Set(row, vector,
                       scheme_.SubScalesInIntegers()
                           ? Accumulate(machine_, pair_intrinsic_, before, scale, run)
                           : Pin(machine_, MultiplyAdd(machine_, RunAsFloats(run),
                                                       BitCast(scale, floats_), before)));
      }
    }
  }

  [[nodiscard]] int SliceBytes() const {
    return sizes_.slice_values * scheme_.PartsPerStep() * intrinsic_.Rows();
  }

  void ForEachSlice(const Streams& lhs, const std::function<void()>& visit) {
    const int slices = scheme_.block / sizes_.slice_values;
    Repeat(slices, [&] {
      visit();
      lhs.Advance(SliceBytes());
      weights_->EndSlice();
    });
    lhs.Advance(-slices * SliceBytes());
  }

  void AddGroups(const Streams& lhs, const Prefetcher& prefetcher, const SlowTile& totals) {
    const SlowTile block_sums(rows_, vectors_, scheme_.SubScalesInIntegers() ? words_ : floats_,
                              TilesFit(2));
    const Variable start_shift(Index(0));
    ForEachSlice(lhs, [&] {
      for (int first = 0; first < sizes_.slice_values; first += scheme_.run) {
        if (first % kBlockTurnValues == 0) StartTurn(prefetcher, first / kBlockTurnValues);
        AddSubScaled(Run(lhs, *start_shift, first), first / scheme_.group, block_sums);
      }
      start_shift.Add(4 * sizes_.slice_values / scheme_.run - SliceBytes());
    });
    AddScaled(GetterOf(block_sums), lhs, Scales(), totals, GetterOf(totals));
  }

  // The sums are small enough to be exact as floats, so they have the bits that groups would give.
  void AddFolded(const Streams& lhs, const Prefetcher& prefetcher, const SlowTile& totals) {
    const SlowTile sums(rows_, vectors_, words_, true);
    ForEachSlice(lhs, [&] {
      StartTurn(prefetcher, 0);
      const Tile more = Multiply(lhs, 0, sizes_.slice_values, GetterOf(sums));
      ForEach([&](int row, int vector) { sums.Set(row, vector, more[row][vector]); });
    });
    const int sign = scheme_.ExpandsToLevels() ? -1 : 1;
    AddScaled([&](int row, int vector) { return sums.Get(row, vector) * sign; }, lhs, Scales(),
              totals, GetterOf(totals));
  }

  // A minimum multiplies the sum of the activations that it covers.
  void AddBlock(const Streams& lhs, const SlowTile& totals) {
    for (int first = 0; first < scheme_.block; first += scheme_.run) {
      const Tile sums = Run(lhs, Index(0), first);
      Getter before = GetterOf(totals);
      if (first + scheme_.run == scheme_.block && scheme_.minimums == Minimums::kPerBlock) {
        before = [&, minimums = FromHeader(&BlockWeights::Minimum), sum = Value()](
                     int row, int vector) mutable {
          if (vector == 0 || !HoldsLhs(intrinsic_)) sum = RowFloat(lhs, row, places_.sum);
          return Pin(machine_,
                     MultiplyAdd(machine_, sum, minimums(vector), totals.Get(row, vector)));
        };
        // With both tiles in registers, the minimums must be done with before the scales come.
        if (HoldsLhs(intrinsic_)) {
          ForEach([&](int row, int vector) { totals.Set(row, vector, before(row, vector)); });
          before = GetterOf(totals);
        }
      }
      AddScaled([&](int row, int vector) { return RunAsFloats(sums[row][vector]); }, lhs, Scales(),
                totals, before);
    }
  }

  void AddSubMinimums(const Streams& plain_lhs, const Streams& lhs, const SlowTile& totals) {
    const int steps_per_pair = 2 / pair_intrinsic_.k;
    const int steps = scheme_.MinimumPairs() * steps_per_pair;
    LhsOperands sums(pair_intrinsic_, plain_lhs, scheme_.ActivationSumsOffset(), steps);
    Tile products(real_rows_, Values(vectors_));
    Values pairs(vectors_);
    for (int step = 0; step < steps; ++step) {
      const auto minimums = [&](int vector) {
        if (step % steps_per_pair == 0) {
          pairs[vector] = weights_->SubMinimumPair(vector, step / steps_per_pair);
        }
        const int lanes = pairs[vector].Lanes() / steps_per_pair;
        return Slice(pairs[vector], step % steps_per_pair * lanes, lanes);
      };
      Update(
          products, pair_intrinsic_, [&](int row) { return sums.At(row, step); }, minimums,
          [&](int, int) { return Constant(AccumulatorType(pair_intrinsic_), 0); });
    }
    const auto product = [&](int row, int vector) {
      const int first = row * intrinsic_.Rows();
      const int last = std::min(first + intrinsic_.Rows(), real_rows_) - 1;
      return InAccumulatorOrder(intrinsic_, {products[first][vector], products[last][vector]});
    };
    AddScaled(product, lhs, FromHeader(&BlockWeights::Minimum), totals, GetterOf(totals));
  }

  const Machine& machine_;
  BlockScheme scheme_;
  const Intrinsic& intrinsic_;
  int real_rows_;
  int rows_;
  int vectors_;
  bool decodes_;
  const Intrinsic& pair_intrinsic_;
  std::unique_ptr<BlockWeights> weights_;
  BlockSizes sizes_;
  ActivationPlaces places_;
  Type floats_;
  Type words_;
  Value args_;
  std::optional<LhsRows> pairs_;
  Value mantissa_starts_;
  Value whole_mantissa_;
};

}  // namespace

void EmitBlockMultiply(const Machine& machine, const BlockMultiplyKey& key, Value args) {
  BlockMultiplyEmitter emitter(machine, key, args);
  const int width = key.Vectors() * key.scheme.Lanes();
  SweepColumns(
      args, width, 1, [&](Value rhs, Value /*columns*/) { return emitter.ComputeTile(rhs); },
      CatalogueStore(machine, INNERTILE_ADDRESS(args, MultiplyArgs, store), Element::kF32, key.rows,
                     width));
}

}  // namespace innertile
