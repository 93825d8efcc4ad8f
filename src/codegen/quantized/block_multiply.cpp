#include "codegen/quantized/block_multiply.h"

#include <optional>

#include "codegen/epilogue/store.h"
#include "codegen/quantized/block_weights.h"
#include "codegen/quantized/row_passes.h"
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

// A kernel that counts its rows holds decoded weights in this many of its 16 registers.
constexpr int kHeldRegisters = 8;

// A row of a tile here is one row of intrinsics, and its floats are in their accumulators' order.
class BlockMultiplyEmitter {
 public:
  BlockMultiplyEmitter(const Machine& machine, const BlockMultiplyKey& key, Value args)
      : machine_(machine),
        scheme_(key.scheme),
        intrinsic_(key.GetIntrinsic()),
        passes_(key, args),
        real_rows_(passes_.Counts() ? 1 : key.rows),
        rows_(passes_.Rows()),
        vectors_(key.Vectors()),
        decodes_(key.form != BlockForm::kExpanded),
        pair_intrinsic_(scheme_.PairIntrinsic()),
        weights_(MakeBlockWeights(machine, key, args)),
        sizes_(weights_->GetSizes()),
        places_(PlacesOf(scheme_, intrinsic_)),
        floats_(kF32.Times(scheme_.Lanes() * intrinsic_.Rows())),
        words_(floats_.AsInteger()),
        args_(args),
        totals_(passes_, floats_, TilesFit(scheme_.HasSubScales() ? 3 : 2)),
        waiting_(passes_, words_, !passes_.Counts()) {
    if (SumsInMantissa()) mantissa_starts_ = MantissaStarts();
    if (intrinsic_.Rows() > 1) pairs_ = PairActivations(scheme_, GivenLhs(), real_rows_, Blocks());
  }

  // The tile is empty if the kernel counts its rows, whose sums are then at Totals().
  Tile ComputeTile(Value first_rhs) {
    const LhsRows given = GivenLhs();
    const Streams plain_lhs(given.first, given.stride, real_rows_);
    const Streams lhs = pairs_ ? Streams(pairs_->first, pairs_->stride, rows_) : plain_lhs;
    weights_->StartPanel(first_rhs, Blocks());
    const Prefetcher prefetcher(INNERTILE_ADDRESS(args_, MultiplyArgs, prefetch));
    passes_.ForEach(lhs, [&](const Pass& pass) { totals_.Clear(pass); });
    Repeat(Blocks(), [&] {
      weights_->StartBlock();
      if (IsFolded()) {
        AddFolded(lhs, prefetcher);
      } else if (scheme_.HasSubScales()) {
        AddGroups(lhs, prefetcher);
      } else {
        StartTurn(prefetcher, 0);
        AddBlock(lhs);
        weights_->EndSlice();
      }
      if (scheme_.minimums == Minimums::kPerGroup) AddSubMinimums(plain_lhs, lhs);
      lhs.Advance(places_.bytes);
      if (pairs_) plain_lhs.Advance(scheme_.ActivationBytes());
    });
    prefetcher.Save();
    if (passes_.Counts()) return {};
    Tile tile(rows_);
    ForEach([&](int row, int vector) {
      tile[row].push_back(totals_.Get({lhs, Index(0)}, row, vector));
    });
    tile = Unswizzle(intrinsic_, tile);
    tile.resize(real_rows_);
    return tile;
  }

  [[nodiscard]] Value Totals() const { return totals_.Memory(); }

 private:
  using Getter = std::function<Value(int row, int vector)>;
  using Start = std::function<Getter(const Pass&)>;
  // Calling this emits what is left of some sums, for the rows of a pass.
  using Sums = std::function<Tile(const Pass&)>;

  static Getter GetterOf(const SlowTile& tile, const Pass& pass) {
    return [&tile, pass](int row, int vector) { return tile.Get(pass, row, vector); };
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
    if (passes_.Counts()) return false;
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

  // Each row has one operand for each step, from `offset` bytes into its activations.
  struct Factors {
    const Intrinsic& intrinsic;
    int rows;
    int64_t offset;
    int steps;
    std::function<Value(int vector, int step)> rhs;
  };

  // Adds the products to what `start` gives. The caller's pass takes the last steps, so that it
  // finds the sums in registers.
  Sums Multiply(const Streams& lhs, const Factors& factors, Start start) {
    const int most = passes_.Counts() ? kHeldRegisters / vectors_ : factors.steps;
    for (int first = 0;; first += most) {
      std::vector<PerVector> held;
      for (int step = first; step < std::min(first + most, factors.steps); ++step) {
        held.push_back(passes_.Held([=](int vector) { return factors.rhs(vector, step); }));
      }
      const Sums sums = [=, this](const Pass& pass) {
        const Intrinsic& intrinsic = factors.intrinsic;
        const Getter before = start(pass);
        LhsOperands operands(intrinsic, pass.lhs, factors.offset, factors.steps);
        Tile tile;
        for (int step = first; const PerVector& rhs : held) {
          tile = AddOuterProduct(
              machine_, intrinsic, factors.rows, vectors_,
              [&](int row) { return operands.At(row, step); }, rhs,
              [&](int row, int vector) {
                return tile.empty() ? BitCast(before(row, vector), AccumulatorType(intrinsic))
                                    : tile[row][vector];
              });
          ++step;
        }
        return tile;
      };
      if (first + most >= factors.steps) return sums;
      passes_.ForEach(lhs, [&](const Pass& pass) { waiting_.Set(pass, sums(pass)); });
      start = [this](const Pass& pass) { return GetterOf(waiting_, pass); };
    }
  }

  // Adds the products of `count` values, from `first` values into a slice.
  Sums MultiplyValues(const Streams& lhs, int first, int count, const Start& start) {
    const auto parts = [&](int values) {
      return values / kStepValues * scheme_.PartsPerStep() / intrinsic_.Rows();
    };
    const auto rhs = [this, first_part = parts(first)](int vector, int part) {
      return weights_->Part(vector, first_part + part);
    };
    const int64_t offset = int64_t{first} * scheme_.PartsPerStep() * intrinsic_.Rows();
    return Multiply(lhs, {intrinsic_, rows_, offset, parts(count), rhs}, start);
  }

  // The integer sums of the run that begins `first` values into a slice. `lhs` points at the
  // slice's values, and `start_shift` corrects for the runs' starts being closer together.
  Sums Run(const Streams& lhs, Value start_shift, int first) {
    const int starts = scheme_.ActivationStartsOffset() + 4 * (first / scheme_.run);
    const Start start = [=, this](const Pass& pass) {
      return [=, this, row_starts = Values(rows_)](int row, int vector) mutable {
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
                                ? Broadcast(words_, pass.lhs.At(row, starts) + start_shift)
                                : Constant(words_, 0);
        }
        return row_starts[row];
      };
    };
    return [this, sums = MultiplyValues(lhs, first, scheme_.run, start)](const Pass& pass) {
      Tile tile = sums(pass);
      if (SumsInMantissa()) {
        // The constant is loaded anew, since no register is free to keep it through a run.
        const Value one = LoadInPlace(kF32.Times(scheme_.Lanes()), mantissa_starts_);
        whole_mantissa_ = Concatenate(Values(intrinsic_.Rows(), one));
      }
      return tile;
    };
  }

  // Where the tile leaves no register, as on x86 with expanded weights, the value is loaded at each
  // use.
  [[nodiscard]] PerVector FromHeader(Value (BlockWeights::*field)(int)) const {
    const auto read = [=, this](int vector) { return (*weights_.*field)(vector); };
    return decodes_ || HoldsLhs(intrinsic_) ? passes_.Kept(read) : read;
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
  void AddScaled(const Pass& pass, const Getter& sums, const PerVector& scales,
                 const Getter& before) const {
    Value row_scale;
    ForEach([&](int row, int vector) {
      Value floats = Pin(machine_, AsFloats(sums(row, vector)));
      if (scales) floats = Pin(machine_, floats * scales(vector));
      const Value addend = before(row, vector);
      if (vector == 0) row_scale = RowFloat(pass.lhs, row, places_.scale);
      totals_.Set(pass, row, vector, MultiplyAdd(machine_, floats, row_scale, addend));
    });
  }

  void AddSubScaled(const Streams& lhs, const Sums& run, int group, const SlowTile& block_sums) {
    const PerVector scales =
        passes_.Held([&](int vector) { return weights_->SubScale(vector, group); });
    passes_.ForEach(lhs, [&](const Pass& pass) {
      const Tile sums = run(pass);
      for (int vector = 0; vector < vectors_; ++vector) {
        const Value scale = scales(vector);
        for (int row = 0; row < rows_; ++row) {
          const Value before = block_sums.Get(pass, row, vector);
          const Value sum = sums[row][vector];
          block_sums.Set(pass, row, vector,
                         scheme_.SubScalesInIntegers()
                             ? Accumulate(machine_, pair_intrinsic_, before, scale, sum)
                             : Pin(machine_, MultiplyAdd(machine_, RunAsFloats(sum),
                                                         BitCast(scale, floats_), before)));
        }
      }
    });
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

  void AddGroups(const Streams& lhs, const Prefetcher& prefetcher) {
    const SlowTile block_sums(passes_, scheme_.SubScalesInIntegers() ? words_ : floats_,
                              TilesFit(2));
    passes_.ForEach(lhs, [&](const Pass& pass) { block_sums.Clear(pass); });
    const Variable start_shift(Index(0));
    ForEachSlice(lhs, [&] {
      for (int first = 0; first < sizes_.slice_values; first += scheme_.run) {
        if (first % kBlockTurnValues == 0) StartTurn(prefetcher, first / kBlockTurnValues);
        AddSubScaled(lhs, Run(lhs, *start_shift, first), first / scheme_.group, block_sums);
      }
      start_shift.Add(4 * sizes_.slice_values / scheme_.run - SliceBytes());
    });
    const PerVector scales = Scales();
    passes_.ForEach(lhs, [&](const Pass& pass) {
      AddScaled(pass, GetterOf(block_sums, pass), scales, GetterOf(totals_, pass));
    });
  }

  // The sums are small enough to be exact as floats, so they have the bits that groups would give.
  void AddFolded(const Streams& lhs, const Prefetcher& prefetcher) {
    const Pass pass = {lhs, Index(0)};
    const SlowTile sums(passes_, words_, true);
    ForEachSlice(lhs, [&] {
      StartTurn(prefetcher, 0);
      const Start start = [&](const Pass&) { return GetterOf(sums, pass); };
      sums.Set(pass, MultiplyValues(lhs, 0, sizes_.slice_values, start)(pass));
    });
    const int sign = scheme_.ExpandsToLevels() ? -1 : 1;
    AddScaled(
        pass, [&](int row, int vector) { return sums.Get(pass, row, vector) * sign; }, Scales(),
        GetterOf(totals_, pass));
  }

  // A minimum multiplies the sum of the activations that it covers.
  [[nodiscard]] Getter WithMinimums(const Pass& pass, const PerVector& minimums) const {
    return [=, this, sum = Value()](int row, int vector) mutable {
      if (vector == 0 || !HoldsLhs(intrinsic_)) sum = RowFloat(pass.lhs, row, places_.sum);
      return Pin(machine_,
                 MultiplyAdd(machine_, sum, minimums(vector), totals_.Get(pass, row, vector)));
    };
  }

  void AddMinimums(const Streams& lhs) const {
    const PerVector minimums = FromHeader(&BlockWeights::Minimum);
    passes_.ForEach(lhs, [&](const Pass& pass) {
      const Getter sums = WithMinimums(pass, minimums);
      ForEach([&](int row, int vector) { totals_.Set(pass, row, vector, sums(row, vector)); });
    });
  }

  // The minimums come just before the last run's sums.
  void AddBlock(const Streams& lhs) {
    for (int first = 0; first < scheme_.block; first += scheme_.run) {
      bool adds_minimums =
          first + scheme_.run == scheme_.block && scheme_.minimums == Minimums::kPerBlock;
      // Held weights, or two tiles, leave no registers for both the minimums and the scales.
      if (adds_minimums && (passes_.Counts() || HoldsLhs(intrinsic_))) {
        AddMinimums(lhs);
        adds_minimums = false;
      }
      const Sums run = Run(lhs, Index(0), first);
      const PerVector scales = Scales();
      passes_.ForEach(lhs, [&](const Pass& pass) {
        const Tile sums = run(pass);
        AddScaled(
            pass, [&](int row, int vector) { return RunAsFloats(sums[row][vector]); }, scales,
            adds_minimums ? WithMinimums(pass, FromHeader(&BlockWeights::Minimum))
                          : GetterOf(totals_, pass));
      });
    }
  }

  void AddSubMinimums(const Streams& plain_lhs, const Streams& lhs) {
    const int steps_per_pair = 2 / pair_intrinsic_.k;
    Values pairs(vectors_);
    const auto sub_minimums = [&](int vector, int step) {
      if (step % steps_per_pair == 0) {
        pairs[vector] = weights_->SubMinimumPair(vector, step / steps_per_pair);
      }
      const int lanes = pairs[vector].Lanes() / steps_per_pair;
      return Slice(pairs[vector], step % steps_per_pair * lanes, lanes);
    };
    const Value zero = Constant(AccumulatorType(pair_intrinsic_), 0);
    const Sums sums = Multiply(lhs,
                               {pair_intrinsic_, real_rows_, scheme_.ActivationSumsOffset(),
                                scheme_.MinimumPairs() * steps_per_pair, sub_minimums},
                               [&](const Pass&) { return [&](int, int) { return zero; }; });
    const PerVector minimums = FromHeader(&BlockWeights::Minimum);
    passes_.ForEach(lhs, [&](const Pass& pass) {
      const Tile products = sums({pairs_ ? plain_lhs : pass.lhs, pass.offset});
      const auto product = [&](int row, int vector) {
        const int first = row * intrinsic_.Rows();
        const int last = std::min(first + intrinsic_.Rows(), real_rows_) - 1;
        return InAccumulatorOrder(intrinsic_, {products[first][vector], products[last][vector]});
      };
      AddScaled(pass, product, minimums, GetterOf(totals_, pass));
    });
  }

  const Machine& machine_;
  BlockScheme scheme_;
  const Intrinsic& intrinsic_;
  RowPasses passes_;
  int real_rows_;  // of a pass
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
  SlowTile totals_;
  SlowTile waiting_;  // the sums of a run, from one pass to its next
  std::optional<LhsRows> pairs_;
  Value mantissa_starts_;
  Value whole_mantissa_;
};

}  // namespace

void EmitBlockMultiply(const Machine& machine, const BlockMultiplyKey& key, Value args) {
  BlockMultiplyEmitter emitter(machine, key, args);
  const int width = key.Vectors() * key.scheme.Lanes();
  const Value store = INNERTILE_ADDRESS(args, MultiplyArgs, store);
  const auto sweep = [&](const TileConsumer& consumer) {
    SweepColumns(
        args, width, 1, [&](Value rhs, Value /*columns*/) { return emitter.ComputeTile(rhs); },
        consumer);
  };
  if (key.CountsRows()) {
    sweep(CatalogueRowStore(machine, store, Element::kF32, emitter.Totals(), width));
  } else {
    sweep(CatalogueStore(machine, store, Element::kF32, key.rows, width));
  }
}

}  // namespace innertile
