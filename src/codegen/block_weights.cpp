#include "codegen/block_weights.h"

#include "codegen/accumulate.h"
#include "codegen/block_decoder.h"
#include "model/kernel_abi.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

// Gives the place of each operand in an expanded block.
class ExpandedLayout {
 public:
  explicit ExpandedLayout(const BlockScheme& scheme) : scheme_(scheme) {}

  [[nodiscard]] BlockWeights::Sizes SizesFor(int slice_values) const {
    return {Offset(scheme_.ExpandedHeaderOperands(), 0), slice_values,
            Offset(slice_values / scheme_.group * scheme_.ExpandedGroupOperands(), 0)};
  }
  [[nodiscard]] int Scale(int vector) const { return Offset(0, vector); }
  [[nodiscard]] int Minimum(int vector) const { return Offset(rows_, vector); }
  [[nodiscard]] int SubMinimumPair(int vector, int pair) const {
    return Offset(2 * rows_ + pair, 0) + vector * scheme_.VectorBytes();
  }
  [[nodiscard]] int SubScale(int vector, int group) const {
    return Offset(group * scheme_.ExpandedGroupOperands(), vector);
  }
  [[nodiscard]] int PartsPerGroup() const {
    return scheme_.group / kStepValues * scheme_.Parts() / rows_;
  }
  [[nodiscard]] int Part(int vector, int part) const {
    return Offset(rows_ * (part + (scheme_.HasSubScales() ? part / PartsPerGroup() + 1 : 0)),
                  vector);
  }

 private:
  // For a tall intrinsic, each of these takes the room of an operand for each of its rows.
  [[nodiscard]] int Offset(int operand, int vector) const {
    return (operand * kBlockPanelVectors + vector * rows_) * scheme_.VectorBytes();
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
        type_(kF32.Times(scheme.Lanes() * scheme.ExpandedRows())) {}

  [[nodiscard]] Sizes GetSizes() const override { return layout_.SizesFor(32); }
  Value Scale(Value header, int vector) override {
    return LoadByRegister(machine_, type_, header + layout_.Scale(vector));
  }
  Value Minimum(Value header, int vector) override {
    return LoadByRegister(machine_, type_, header + layout_.Minimum(vector));
  }
  Value SubMinimumPair(Value header, int vector, int pair) override {
    return Load(pair_type_, header + layout_.SubMinimumPair(vector, pair));
  }
  Value SubScale(Value slice, int vector, int group) override {
    return LoadByRegister(machine_, type_.AsInteger(), slice + layout_.SubScale(vector, group));
  }
  Value Part(Value slice, int vector, int part) override {
    return LoadByRegister(machine_, type_.AsInteger(), slice + layout_.Part(vector, part));
  }

 private:
  const Machine& machine_;
  ExpandedLayout layout_;
  Type pair_type_;
  Type type_;
};

Value ForEachRow(const BlockScheme& scheme, Value columns) {
  return InAccumulatorOrder(*scheme.expanded_intrinsic, {columns});
}

void ExpandHeader(const BlockScheme& scheme, BlockWeights& weights, Value from, Value to) {
  const ExpandedLayout layout(scheme);
  for (int vector = 0; vector < kBlockPanelVectors; ++vector) {
    if (scheme.has_scale)
      Store(ForEachRow(scheme, weights.Scale(from, vector)), to + layout.Scale(vector));
    if (scheme.minimums == Minimums::kNone) continue;
    Store(ForEachRow(scheme, weights.Minimum(from, vector)), to + layout.Minimum(vector));
    for (int pair = 0; pair < scheme.MinimumPairs(); ++pair) {
      Store(weights.SubMinimumPair(from, vector, pair), to + layout.SubMinimumPair(vector, pair));
    }
  }
}

// A tall intrinsic's part is as many steps as it has rows.
Value ExpandedPart(const ExpandKey& key, BlockWeights& weights, Value from, int vector, int part) {
  const int steps = key.scheme.ExpandedRows();
  Values decoded;
  for (int step = 0; step < steps; ++step) {
    decoded.push_back(Reinterpret(weights.Part(from, vector, part * steps + step), kI32));
  }
  const Value bytes = Reinterpret(Interleave(decoded), kI8);
  return key.scheme.ExpandsToLevels() ? bytes - ZeroPoint(*key.scheme.intrinsic, *key.format)
                                      : bytes;
}

void ExpandSlice(const ExpandKey& key, BlockWeights& weights, Value from, Value to) {
  const BlockScheme& scheme = key.scheme;
  const ExpandedLayout layout(scheme);
  const int parts =
      weights.GetSizes().slice_values / kStepValues * scheme.Parts() / scheme.ExpandedRows();
  for (int part = 0; part < parts; ++part) {
    for (int vector = 0; vector < kBlockPanelVectors; ++vector) {
      if (scheme.HasSubScales() && part % layout.PartsPerGroup() == 0) {
        const int group = part / layout.PartsPerGroup();
        Store(ForEachRow(scheme, weights.SubScale(from, vector, group)),
              to + layout.SubScale(vector, group));
      }
      Store(ExpandedPart(key, weights, from, vector, part), to + layout.Part(vector, part));
    }
  }
}

}  // namespace

std::unique_ptr<BlockWeights> MakeBlockWeights(const Machine& machine, const BlockScheme& scheme,
                                               const BlockFormat* format) {
  if (format == nullptr) return std::make_unique<ExpandedWeights>(machine, scheme);
  return std::make_unique<BlockDecoder>(machine, scheme, *format);
}

void EmitExpand(const Machine& machine, const ExpandKey& key, Value args) {
  BlockDecoder weights(machine, key.scheme, *key.format);
  const BlockWeights::Sizes packed = weights.GetSizes();
  const BlockWeights::Sizes expanded = ExpandedLayout(key.scheme).SizesFor(packed.slice_values);
  const Value matrix = INNERTILE_FIELD(kPointer, args, BlockArgs, from);
  const PlaneCursor cursor(INNERTILE_ADDRESS(args, BlockArgs, position), *key.format,
                           key.scheme.PanelWidth());
  const Variable to(INNERTILE_FIELD(kPointer, args, BlockArgs, to));
  Repeat(INNERTILE_FIELD(kI64, args, BlockArgs, blocks), [&] {
    const Variable from(cursor.Take(matrix));
    ExpandHeader(key.scheme, weights, *from, *to);
    from.Add(packed.header_bytes);
    to.Add(expanded.header_bytes);
    Repeat(key.scheme.block / packed.slice_values, [&] {
      ExpandSlice(key, weights, *from, *to);
      from.Add(packed.slice_bytes);
      to.Add(expanded.slice_bytes);
    });
  });
}

}  // namespace innertile
