#include "codegen/block_multiply.h"

#include <optional>

#include "codegen/accumulate.h"
#include "codegen/block_weights.h"
#include "codegen/packed_bits.h"
#include "codegen/tile_loop.h"
#include "model/arithmetic.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

constexpr int kVectors = kBlockPanelVectors;

// For operands, masks and the steps of decoding.
constexpr int kWorkingRegisters = 9;

// A tile that changes only once a run. It lives on the stack if the registers are better spent.
class SlowTile {
 public:
  SlowTile(int rows, Type type, bool in_registers) : type_(type) {
    const Value zero = Constant(type, 0);
    if (in_registers) {
      registers_ = MakeAccumulators(rows, kVectors, [&](int) { return zero; });
      return;
    }
    memory_ = LocalBuffer(int64_t{rows} * kVectors * type.Bytes());
    for (int i = 0; i < rows * kVectors; ++i) Set(i / kVectors, i % kVectors, zero);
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
    return memory_ + (row * kVectors + vector) * type_.Bytes();
  }

  Type type_;
  Accumulators registers_;
  Value memory_;
};

class BlockMultiplyEmitter {
 public:
  BlockMultiplyEmitter(const Machine& machine, const BlockMultiplyKey& key, Value args)
      : machine_(machine),
        scheme_(key.scheme),
        rows_(key.rows),
        intrinsic_(*scheme_.intrinsic),
        pair_intrinsic_(*ChooseIntrinsic(intrinsic_.needs, Element::kI16, Element::kI16)),
        weights_(MakeBlockWeights(machine, scheme_, key.format)),
        sizes_(weights_->GetSizes()),
        floats_(kF32.Times(scheme_.Lanes())),
        words_(kI32.Times(scheme_.Lanes())),
        args_(args) {
    if (key.format != nullptr)
      packed_.emplace(INNERTILE_ADDRESS(args, MultiplyArgs, position), *key.format,
                      scheme_.PanelWidth());
  }

  Tile ComputeTile(Value first_rhs) {
    const Value args = args_;
    const Streams lhs(INNERTILE_ARGUMENT(kPointer, lhs), INNERTILE_ARGUMENT(kI64, lhs_row_stride),
                      rows_);
    const Variable rhs(first_rhs);
    const Prefetcher prefetcher(args);
    const SlowTile totals(rows_, floats_, TilesFit(scheme_.HasSubScales() ? 3 : 2));
    const Value depth = INNERTILE_ARGUMENT(kI64, depth) + (scheme_.block - 1);
    Repeat(depth >> Log2(scheme_.block), [&] {
      if (packed_) rhs.Set(packed_->Take(INNERTILE_ARGUMENT(kPointer, rhs)));
      const Value header = *rhs;
      rhs.Add(sizes_.header_bytes);
      if (scheme_.HasSubScales()) {
        AddGroups(lhs, header, rhs, prefetcher, totals);
      } else {
        prefetcher.Step(sizes_.header_bytes + sizes_.slice_bytes, Pace());
        AddBlock(lhs, header, *rhs, totals);
        rhs.Add(sizes_.slice_bytes);
      }
      if (scheme_.minimums == Minimums::kPerGroup) AddSubMinimums(lhs, header, totals);
      lhs.Advance(scheme_.ActivationBytes());
    });
    prefetcher.Save();
    Tile tile(rows_);
    ForEach([&](int row, int vector) { tile[row].push_back(totals.Get(row, vector)); });
    return tile;
  }

 private:
  using Getter = std::function<Value(int, int)>;

  static Getter GetterOf(const SlowTile& tile) {
    return [&tile](int row, int vector) { return tile.Get(row, vector); };
  }

  [[nodiscard]] bool TilesFit(int tiles) const {
    return tiles * rows_ * kVectors + kWorkingRegisters <= machine_.unit.registers;
  }
  [[nodiscard]] Prefetcher::Pace Pace() const {
    return packed_ ? Prefetcher::Pace::kFull : Prefetcher::Pace::kAsNeeded;
  }
  [[nodiscard]] bool SumsPairs() const { return intrinsic_.acc == Element::kI16; }

  void ForEach(const std::function<void(int, int)>& visit) const {
    for (int i = 0; i < rows_ * kVectors; ++i) visit(i / kVectors, i % kVectors);
  }

  void Update(Tile& tile, const Intrinsic& intrinsic, const std::function<Value(int)>& lhs,
              const std::function<Value(int)>& rhs) const {
    OuterProduct(rows_, kVectors, lhs, rhs, [&](int row, int vector, Value a, Value b) {
      tile[row][vector] = Accumulate(machine_, intrinsic, tile[row][vector], a, b);
    });
  }

  // The integer sums of the run that begins `first` values into a slice. `lhs` points at the
  // slice's values, and `start_shift` corrects for the runs' starts being closer together.
  Tile Run(const Streams& lhs, Value start_shift, Value slice, int first) {
    Tile sums(rows_);
    const int first_part = first / kStepValues * scheme_.Parts();
    const int start = scheme_.ActivationStartsOffset() + 4 * (first / scheme_.run);
    const auto activations = [&](int row, int part) {
      if (sums[row].empty()) {
        const Value initial = scheme_.has_zero ? Broadcast(words_, lhs.At(row, start) + start_shift)
                                               : Constant(words_, 0);
        sums[row].assign(kVectors, BitCast(initial, AccumulatorType(intrinsic_)));
      }
      return Broadcast(words_, lhs.At(row, int64_t{4} * part));
    };
    for (int i = 0; i < scheme_.run / kStepValues * scheme_.Parts(); ++i) {
      Update(
          sums, intrinsic_, [&](int row) { return activations(row, first_part + i); },
          [&](int vector) { return weights_->Part(slice, vector, first_part + i); });
    }
    return sums;
  }

  // A value for each vector. Decoded ones are kept in registers; expanded ones are loaded at each
  // use, since their tall tiles leave no register.
  using PerVector = std::function<Value(int)>;
  [[nodiscard]] PerVector FromHeader(Value (BlockWeights::*field)(Value, int), Value header) const {
    const auto read = [=, this](int vector) { return (*weights_.*field)(header, vector); };
    if (!packed_) return read;
    return [values = Values{read(0), read(1)}](int vector) { return values[vector]; };
  }

  [[nodiscard]] PerVector Scales(Value header) const {
    return scheme_.has_scale ? FromHeader(&BlockWeights::Scale, header) : nullptr;
  }

  [[nodiscard]] Value AsFloats(Value sums) const {
    if (sums.GetType().bits == 16) {
      sums = Accumulate(machine_, pair_intrinsic_, Constant(words_, 0), Constant(sums.GetType(), 1),
                        sums);
    }
    return SignedCast(sums, kF32);
  }

  // totals = before + sums * (the weights' scales * the activations' scale)
  void AddScaled(const Getter& sums, const Streams& lhs, const PerVector& scales,
                 const SlowTile& totals, const Getter& before) const {
    Value row_scale;
    ForEach([&](int row, int vector) {
      const Value floats = Pin(machine_, AsFloats(sums(row, vector)));
      const Value addend = before(row, vector);
      if (vector == 0) row_scale = Broadcast(floats_, lhs.At(row, scheme_.ActivationScaleOffset()));
      const Value scale = scales ? scales(vector) * row_scale : row_scale;
      totals.Set(row, vector, MultiplyAdd(machine_, floats, scale, addend));
    });
  }

  void AddSubScaled(const Tile& sums, Value slice, int group, const SlowTile& block_sums) {
    for (int vector = 0; vector < kVectors; ++vector) {
      const Value scale = weights_->SubScale(slice, vector, group);
      for (int row = 0; row < rows_; ++row) {
        const Value before = block_sums.Get(row, vector);
        const Value run = sums[row][vector];
        block_sums.Set(row, vector,
                       SumsPairs()
                           ? Accumulate(machine_, pair_intrinsic_, before, scale, run)
                           : MultiplyAdd(machine_, AsFloats(run), BitCast(scale, floats_), before));
      }
    }
  }

  void AddGroups(const Streams& lhs, Value header, const Variable& rhs,
                 const Prefetcher& prefetcher, const SlowTile& totals) {
    const SlowTile block_sums(rows_, SumsPairs() ? words_ : floats_, TilesFit(2));
    const int slices = scheme_.block / sizes_.slice_values;
    const int value_bytes = sizes_.slice_values * scheme_.Parts();
    const Variable start_shift(Index(0));
    Repeat(slices, [&] {
      prefetcher.Step(sizes_.header_bytes / slices + sizes_.slice_bytes, Pace());
      for (int first = 0; first < sizes_.slice_values; first += scheme_.run) {
        AddSubScaled(Run(lhs, *start_shift, *rhs, first), *rhs, first / scheme_.group, block_sums);
      }
      lhs.Advance(value_bytes);
      start_shift.Add(4 * sizes_.slice_values / scheme_.run - value_bytes);
      rhs.Add(sizes_.slice_bytes);
    });
    lhs.Advance(-slices * value_bytes);
    AddScaled(GetterOf(block_sums), lhs, Scales(header), totals, GetterOf(totals));
  }

  // A minimum multiplies the sum of the activations that it covers.
  void AddBlock(const Streams& lhs, Value header, Value slice, const SlowTile& totals) {
    for (int first = 0; first < scheme_.block; first += scheme_.run) {
      const Tile sums = Run(lhs, Index(0), slice, first);
      Getter before = GetterOf(totals);
      if (first + scheme_.run == scheme_.block && scheme_.minimums == Minimums::kPerBlock) {
        before = [&, minimums = FromHeader(&BlockWeights::Minimum, header)](int row, int vector) {
          const Value sum = Broadcast(floats_, lhs.At(row, scheme_.ActivationSumsOffset()));
          return Pin(machine_,
                     MultiplyAdd(machine_, sum, minimums(vector), totals.Get(row, vector)));
        };
      }
      AddScaled([&](int row, int vector) { return sums[row][vector]; }, lhs, Scales(header), totals,
                before);
    }
  }

  void AddSubMinimums(const Streams& lhs, Value header, const SlowTile& totals) {
    const int sums_offset = scheme_.ActivationSumsOffset();
    Tile products(rows_, Values(kVectors, Constant(words_, 0)));
    for (int pair = 0; pair < scheme_.MinimumPairs(); ++pair) {
      Update(
          products, pair_intrinsic_,
          [&](int row) { return Broadcast(words_, lhs.At(row, sums_offset + 4 * pair)); },
          [&](int vector) { return weights_->SubMinimumPair(header, vector, pair); });
    }
    AddScaled([&](int row, int vector) { return products[row][vector]; }, lhs,
              FromHeader(&BlockWeights::Minimum, header), totals, GetterOf(totals));
  }

  const Machine& machine_;
  BlockScheme scheme_;
  int rows_;
  const Intrinsic& intrinsic_;
  const Intrinsic& pair_intrinsic_;
  std::unique_ptr<BlockWeights> weights_;
  BlockWeights::Sizes sizes_;
  Type floats_;
  Type words_;
  Value args_;
  std::optional<PlaneCursor> packed_;
};

}  // namespace

void EmitBlockMultiply(const Machine& machine, const BlockMultiplyKey& key, Value args) {
  BlockMultiplyEmitter emitter(machine, key, args);
  SweepColumns(machine, args, {key.rows, key.scheme.PanelWidth(), 1, Bytes(Element::kF32)},
               [&](Value rhs, Value /*columns*/) { return emitter.ComputeTile(rhs); });
}

}  // namespace innertile
