#include "codegen/quantized/block_weights.h"

#include "codegen/quantized/block_decoder.h"
#include "codegen/tile/accumulate.h"
#include "model/kernel_abi.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

// Gives the place of each operand in an expanded block.
class ExpandedLayout {
 public:
  explicit ExpandedLayout(const BlockScheme& scheme) : scheme_(scheme) {}

  [[nodiscard]] BlockSizes SizesFor(int slice_values) const {
    return {OperandBytes(scheme_.ExpandedHeaderOperands()), slice_values,
            OperandBytes(slice_values / scheme_.group * scheme_.ExpandedGroupOperands())};
  }
  [[nodiscard]] Value Scale(Value vector) const { return Offset(0, vector); }
  [[nodiscard]] Value Minimum(Value vector) const { return Offset(rows_, vector); }
  [[nodiscard]] Value SubMinimumPair(Value vector, int pair) const {
    return vector * scheme_.VectorBytes() + OperandBytes(2 * rows_ + pair);
  }
  [[nodiscard]] Value SubScale(Value vector, int group) const {
    return Offset(group * scheme_.ExpandedGroupOperands(), vector);
  }
  [[nodiscard]] int PartsPerGroup() const {
    return scheme_.group / kStepValues * scheme_.PartsPerStep() / rows_;
  }
  [[nodiscard]] Value Part(Value vector, int part) const {
    return Offset(rows_ * (part + (scheme_.ExpandsSubScales() ? part / PartsPerGroup() + 1 : 0)),
                  vector);
  }

 private:
  [[nodiscard]] int OperandBytes(int operands) const {
    return operands * kBlockPanelVectors * scheme_.VectorBytes();
  }
  // With a tall intrinsic, a vector takes the room of one operand for each of its rows.
  [[nodiscard]] Value Offset(int operand, Value vector) const {
    return vector * (rows_ * scheme_.VectorBytes()) + OperandBytes(operand);
  }

  BlockScheme scheme_;
  int rows_ = scheme_.ExpandedRows();
};

class ExpandedWeights final : public BlockWeights {
 public:
  ExpandedWeights(const Machine& machine, const BlockScheme& scheme)
      : machine_(machine),
        layout_(scheme),
        pair_type_(kI32.Times(scheme.Lanes())),
        type_(kF32.Times(scheme.Lanes() * scheme.ExpandedRows())),
        slice_(Constant(kPointer, 0)) {}

  [[nodiscard]] BlockSizes GetSizes() const override { return layout_.SizesFor(32); }
  void StartPanel(Value first, Value /*blocks*/) override { slice_.Set(first); }
  void StartBlock() override {
    header_ = *slice_;
    slice_.Add(GetSizes().header_bytes);
  }
  void EndSlice() override { slice_.Add(GetSizes().slice_bytes); }

  Value Scale(int vector) override {
    return LoadByRegister(machine_, type_, header_ + layout_.Scale(Index(vector)));
  }
  Value Minimum(int vector) override {
    return LoadByRegister(machine_, type_, header_ + layout_.Minimum(Index(vector)));
  }
  Value SubMinimumPair(int vector, int pair) override {
    return Load(pair_type_, header_ + layout_.SubMinimumPair(Index(vector), pair));
  }
  Value SubScale(int vector, int group) override {
    return LoadByRegister(machine_, type_.AsInteger(),
                          *slice_ + layout_.SubScale(Index(vector), group));
  }
  Value Part(int vector, int part) override {
    return LoadByRegister(machine_, type_.AsInteger(), *slice_ + layout_.Part(Index(vector), part));
  }

 private:
  const Machine& machine_;
  ExpandedLayout layout_;
  Type pair_type_;
  Type type_;
  Value header_;
  Variable slice_;
};

class Expander {
 public:
  // The decoder's vectors go to the expanded panel's, from `first_vector` on.
  Expander(const ExpandKey& key, BlockWeights& weights, int vectors, Value first_vector)
      : key_(key),
        scheme_(key.scheme),
        layout_(key.scheme),
        weights_(weights),
        vectors_(vectors),
        first_vector_(first_vector) {}

  void ExpandBlock(Value block) const {
    const BlockSizes sizes = layout_.SizesFor(weights_.GetSizes().slice_values);
    weights_.StartBlock();
    ExpandHeader(block);
    const Variable to(block + sizes.header_bytes);
    Repeat(scheme_.block / sizes.slice_values, [&] {
      ExpandSlice(sizes.slice_values, *to);
      weights_.EndSlice();
      to.Add(sizes.slice_bytes);
    });
  }

 private:
  [[nodiscard]] Value ForEachRow(Value columns) const {
    return InAccumulatorOrder(*scheme_.expanded_intrinsic, {columns});
  }

  void ExpandHeader(Value to) const {
    for (int vector = 0; vector < vectors_; ++vector) {
      const Value place = first_vector_ + vector;
      if (scheme_.has_scale) Store(ForEachRow(weights_.Scale(vector)), to + layout_.Scale(place));
      if (scheme_.minimums == Minimums::kNone) continue;
      Store(ForEachRow(weights_.Minimum(vector)), to + layout_.Minimum(place));
      for (int pair = 0; pair < scheme_.MinimumPairs(); ++pair) {
        Store(weights_.SubMinimumPair(vector, pair), to + layout_.SubMinimumPair(place, pair));
      }
    }
  }

  // Gives a group's sub-scale in each byte of its column's lane.
  [[nodiscard]] Value FoldedFactor(int vector, int group) const {
    const Value whole = RoundIntoLowBits(weights_.SubScale(vector, group));
    const Value bytes = Reinterpret(scheme_.ExpandsToLevels() ? whole * -1 : whole, kI8);
    return Shuffle(bytes, bytes.Lanes(), [](int lane) { return lane & ~3; });
  }

  // A tall intrinsic's part is as many steps as it has rows.
  [[nodiscard]] Value ExpandedPart(int vector, int part, Value factor) const {
    const int steps = scheme_.ExpandedRows();
    Values decoded;
    for (int step = 0; step < steps; ++step) {
      Value bytes = Reinterpret(weights_.Part(vector, part * steps + step), kI8);
      if (scheme_.ExpandsToLevels()) bytes = bytes - ZeroPoint(*scheme_.intrinsic, *key_.format);
      decoded.push_back(Reinterpret(factor.Exists() ? bytes * factor : bytes, kI32));
    }
    return Reinterpret(Interleave(decoded), kI8);
  }

  void ExpandSlice(int values, Value to) const {
    const int parts = values / kStepValues * scheme_.PartsPerStep() / scheme_.ExpandedRows();
    Values factors(vectors_);
    for (int part = 0; part < parts; ++part) {
      const int group = part / layout_.PartsPerGroup();
      const bool starts_group = part % layout_.PartsPerGroup() == 0;
      for (int vector = 0; vector < vectors_; ++vector) {
        const Value place = first_vector_ + vector;
        if (starts_group && scheme_.ExpandsSubScales()) {
          Store(ForEachRow(weights_.SubScale(vector, group)), to + layout_.SubScale(place, group));
        }
        if (starts_group && scheme_.folds_sub_scales) factors[vector] = FoldedFactor(vector, group);
        Store(ExpandedPart(vector, part, factors[vector]), to + layout_.Part(place, part));
      }
    }
  }

  const ExpandKey& key_;
  const BlockScheme& scheme_;
  ExpandedLayout layout_;
  BlockWeights& weights_;
  int vectors_;
  Value first_vector_;
};

}  // namespace

std::unique_ptr<BlockWeights> MakeBlockWeights(const Machine& machine, const BlockMultiplyKey& key,
                                               Value args) {
  if (key.form == BlockForm::kExpanded)
    return std::make_unique<ExpandedWeights>(machine, key.scheme);
  const int lanes = key.scheme.Lanes();
  return std::make_unique<BlockDecoder>(
      machine, key.scheme, *key.format, key.Vectors(),
      key.form == BlockForm::kPacked
          ? PackedBlockBits(*key.format, lanes, INNERTILE_ADDRESS(args, MultiplyArgs, rhs),
                            INNERTILE_ADDRESS(args, MultiplyArgs, position))
          : RowBlockBits(*key.format, lanes, key.Vectors(),
                         INNERTILE_FIELD(kI64, args, MultiplyArgs, rhs_step_stride)));
}

void EmitExpand(const Machine& machine, const ExpandKey& key, Value args) {
  const BlockFormat& format = *key.format;
  const int lanes = key.scheme.Lanes();
  const bool is_packed = key.from == BlockForm::kPacked;
  const int vectors = is_packed ? kBlockPanelVectors : 1;
  const Value stride = INNERTILE_FIELD(kI64, args, BlockArgs, column_stride);
  BlockDecoder weights(
      machine, key.scheme, format, vectors,
      is_packed ? PackedBlockBits(format, lanes, INNERTILE_ADDRESS(args, BlockArgs, from),
                                  INNERTILE_ADDRESS(args, BlockArgs, position))
                : RowBlockBits(format, lanes, vectors, stride));
  const Variable from(INNERTILE_FIELD(kPointer, args, BlockArgs, from));
  const Variable to(INNERTILE_FIELD(kPointer, args, BlockArgs, to));
  Repeat(INNERTILE_FIELD(kI64, args, BlockArgs, blocks), [&] {
    For(0, Index(kBlockPanelVectors), vectors, [&](Value vector) {
      weights.StartPanel(*from + vector * lanes * stride, Index(1));
      Expander(key, weights, vectors, vector).ExpandBlock(*to);
    });
    from.Add(format.bytes);
    to.Add(key.scheme.ExpandedBytes());
  });
}

}  // namespace innertile
