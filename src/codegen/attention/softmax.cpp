#include "codegen/attention/softmax.h"

#include <limits>

#include "codegen/epilogue/epilogue.h"
#include "codegen/epilogue/exponential.h"
#include "codegen/tile/accumulate.h"
#include "model/softmax_abi.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

#define ARGUMENT(type, field) INNERTILE_FIELD(type, args_, SoftmaxArgs, field)
#define OF_ROW(type, field) INNERTILE_FIELD(type, row.facts, QueryRow, field)

class SoftmaxEmitter {
 public:
  SoftmaxEmitter(const Machine& machine, Value args)
      : machine_(machine),
        args_(args),
        lanes_(machine.unit.bytes / 4),
        type_(kF32.Times(lanes_)),
        value_depth_(ARGUMENT(kI64, value_depth)) {}

  // Each pass takes all the rows, so that one row's long chains overlap the next row's.
  void Weigh() const {
    If(ARGUMENT(kF32, softcap) != 0, [&] { Cap(); });
    If(ARGUMENT(kI32, has_alibi) != 0, [&] { AddAlibi(); });
    for (const Element type : {Element::kU8, Element::kF32, Element::kF16, Element::kBF16}) {
      If(ARGUMENT(kI64, mask_type) == static_cast<int>(type), [&] { ApplyMask(type); });
    }
    If(ARGUMENT(kPointer, cache_rows) != 0, [&] { HideNegativeRows(); });
    ForEachRow([&](const Row& row) { Store(LargestScore(row), row.state + kNewLargestOffset); });
    ForEachRow([&](const Row& row) { Exponentiate(row); });
  }

  void Merge() const {
    ForEachRow([&](const Row& row) {
      const Value later = ARGUMENT(kPointer, later_states) + row.state_offset;
      const Value largest = Max(Broadcast(type_, later), Broadcast(type_, row.state));
      const Value own_share = Exp(Broadcast(type_, row.state) - largest);
      const Value later_share = Exp(Broadcast(type_, later) - largest);
      Store(Lane(largest, 0), row.state);
      const auto merge = [&](Value offset) {
        Store(MultiplyAdd(machine_, Load(type_, later + offset), later_share,
                          Load(type_, row.state + offset) * own_share),
              row.state + offset);
      };
      merge(Index(kStateSumsOffset));
      ForEachValue([&](Value column) { merge(column * 4 + kStateValuesOffset); });
    });
  }

  void StoreResult(Element result) const {
    const Value stride = ARGUMENT(kI64, out_stride);
    ForEachRow([&](const Row& row) {
      const Value factor = Normalizer(row);
      const Value out = OF_ROW(kPointer, out);
      const Variable magnitudes(Constant(type_.AsInteger(), 0));
      ForEachValue([&](Value column) {
        // Adding zero turns -0 into +0, which hidden keys would otherwise do only if not skipped.
        const Value values = Load(type_, row.state + column * 4 + kStateValuesOffset) * factor + 0;
        magnitudes.Set(Max(*magnitudes, Reinterpret(values, kI32) & 0x7fffffff));
        EmitEpilogue(machine_, {Element::kF32, Element::kF32, result}, {}, {values}, [&](int) {
          return LanesInMemory{out + column * stride, stride, value_depth_ - column};
        });
      });
      const Value is_finite = BitCast(*magnitudes >= 0x7f800000, {Kind::kInteger, lanes_}) == 0;
      Store(UnsignedCast(is_finite, kI32), INNERTILE_ADDRESS(row.facts, QueryRow, is_finite));
    });
  }

 private:
  // Beside the old one, between two passes.
  static constexpr int kNewLargestOffset = 4;

  struct Row {
    Value number;
    Value facts;  // its QueryRow
    Value state_offset;
    Value state;
  };

  [[nodiscard]] Value Exp(Value x) const { return ExpOfNonPositive(machine_, x); }
  [[nodiscard]] Value InEachLane(Value scalar) const { return Splat(scalar, lanes_); }

  void ForEachRow(const std::function<void(const Row&)>& visit) const {
    const Value rows = ARGUMENT(kPointer, rows);
    const Value states = ARGUMENT(kPointer, states);
    const Value stride = ARGUMENT(kI64, state_stride);
    For(0, ARGUMENT(kI64, row_count), 1, [&](Value row) {
      visit({row, rows + row * int64_t{sizeof(QueryRow)}, row * stride, states + row * stride});
    });
  }

  void ForEachValue(const std::function<void(Value)>& visit) const {
    For(0, value_depth_, lanes_, visit);
  }

  [[nodiscard]] Value ScoresOf(const Row& row) const {
    return ARGUMENT(kPointer, scores) + row.number * ARGUMENT(kI64, scores_stride);
  }

  // How many of the keys come before the row's last visible one, or are that one.
  [[nodiscard]] Value KeysOf(const Row& row) const {
    return Max(OF_ROW(kI64, in_block.end) - ARGUMENT(kI64, first_key), 0);
  }

  // `change` takes a vector of scores, its first key, and the number of keys from there on.
  using Change = std::function<Value(Value, Value, Value)>;
  void ChangeScores(const std::function<Change(const Row&)>& change_of) const {
    const Value first_key = ARGUMENT(kI64, first_key);
    ForEachRow([&](const Row& row) {
      const Change change = change_of(row);
      const Value scores = ScoresOf(row);
      const Value keys = KeysOf(row);
      const auto apply = [&](Value key, Value count) {
        Store(change(Load(type_, scores + key * 4), first_key + key, count), scores + key * 4);
      };
      const Value whole = keys & -lanes_;
      For(0, whole, lanes_, [&](Value key) { apply(key, Index(lanes_)); });
      If(whole < keys, [&] { apply(whole, keys - whole); });
    });
  }

  void Cap() const {
    const Value cap = InEachLane(ARGUMENT(kF32, softcap));
    ChangeScores([&](const Row&) {
      return [&](Value scores, Value, Value) { return TanhTimes(machine_, scores, cap); };
    });
  }

  void AddAlibi() const {
    ChangeScores([&](const Row& row) {
      const Value slope = InEachLane(OF_ROW(kF32, alibi) * -1);
      const Value position = OF_ROW(kI64, position);
      return [=, this](Value scores, Value key, Value) {
        const Value distances = InEachLane(SignedCast(key - position, kI32)) +
                                ConstantLanes(kI32, lanes_, [](int lane) { return lane; });
        return MultiplyAdd(machine_, Abs(SignedCast(distances, kF32)), slope, scores);
      };
    });
  }

  // A hidden key's score is replaced, since it may be NaN.
  [[nodiscard]] Value Hide(Value is_hidden, Value scores) const {
    return Select(is_hidden, Constant(type_, kMinusInfinity), scores);
  }

  void ApplyMask(Element type) const {
    const auto apply = [&](Value stride) {
      ChangeScores([&](const Row& row) {
        const Value mask = OF_ROW(kPointer, mask);
        const Value slope = InEachLane(OF_ROW(kF32, mask_slope));
        return [=, this](Value scores, Value key, Value count) {
          const Value entries = LoadLanes(machine_, TypeOf(type).Times(lanes_),
                                          {mask + key * stride, stride, count, false});
          if (type == Element::kU8) return Hide(entries == 0, scores);
          const Value added = Convert(machine_, entries, type, Element::kF32);
          return Hide(added == kMinusInfinity, MultiplyAdd(machine_, added, slope, scores));
        };
      });
    };
    const Value stride = ARGUMENT(kI64, mask_stride);
    If(
        stride == Bytes(type), [&] { apply(Index(Bytes(type))); }, [&] { apply(stride); },
        Odds::kLikely);
  }

  void HideNegativeRows() const {
    const Value cache_rows = ARGUMENT(kPointer, cache_rows);
    ChangeScores([&](const Row&) {
      return [&](Value scores, Value key, Value count) {
        return Hide(LoadFirst(machine_, type_.AsInteger(), cache_rows + key * 4, count) < 0,
                    scores);
      };
    });
  }

  // So far. It also hides the keys after the row's last visible one.
  [[nodiscard]] Value LargestScore(const Row& row) const {
    const Value scores = ScoresOf(row);
    const Value keys = KeysOf(row);
    const Variable largest(Broadcast(type_, row.state));
    const Value whole = keys & -lanes_;
    For(0, whole, lanes_,
        [&](Value key) { largest.Set(Max(Load(type_, scores + key * 4), *largest)); });
    For(whole, ARGUMENT(kI64, keys), lanes_, [&](Value key) {
      const Value kept =
          Select(FirstLanes(keys - key, lanes_), Load(type_, scores + key * 4), kMinusInfinity);
      Store(kept, scores + key * 4);
      largest.Set(Max(kept, *largest));
    });
    return Lane(AcrossLanes(*largest, Max), 0);
  }

  void Exponentiate(const Row& row) const {
    const Value largest = Broadcast(type_, row.state + kNewLargestOffset);
    const Value share = Exp(Broadcast(type_, row.state) - largest);
    Store(Lane(largest, 0), row.state);
    const Value scores = ScoresOf(row);
    const Variable sums(Load(type_, row.state + kStateSumsOffset) * share);
    For(0, ARGUMENT(kI64, keys), lanes_, [&](Value key) {
      const Value weights = Exp(Load(type_, scores + key * 4) - largest);
      Store(weights, scores + key * 4);
      sums.Add(weights);
    });
    Store(*sums, row.state + kStateSumsOffset);
    ForEachValue([&](Value column) {
      const Value address = row.state + column * 4 + kStateValuesOffset;
      Store(Load(type_, address) * share, address);
    });
  }

  // A row that has seen no key has no weights, and values of zero.
  [[nodiscard]] Value Normalizer(const Row& row) const {
    const Value sum = AcrossLanes(Load(type_, row.state + kStateSumsOffset), operator+);
    const auto over = [&](Value dividend, Value divisor) {
      return InEachLane(Lane(dividend, 0) /
                        Lane(Select(divisor == 0, Constant(type_, 1), divisor), 0));
    };
    return IfElse(
        OF_ROW(kF32, sink) == kMinusInfinity, [&] { return over(Constant(type_, 1), sum); },
        [&] {
          const Value sink = InEachLane(OF_ROW(kF32, sink));
          const Value largest = Max(sink, Broadcast(type_, row.state));
          const Value share = Exp(Broadcast(type_, row.state) - largest);
          return over(share, MultiplyAdd(machine_, sum, share, Exp(sink - largest)));
        });
  }

  const Machine& machine_;
  Value args_;
  int lanes_;
  Type type_;
  Value value_depth_;
};

#undef ARGUMENT
#undef OF_ROW

}  // namespace

void EmitSoftmax(const Machine& machine, const SoftmaxKey& key, Value args) {
  const SoftmaxEmitter emitter(machine, args);
  switch (key.step) {
    case SoftmaxStep::kWeigh:
      return emitter.Weigh();
    case SoftmaxStep::kMerge:
      return emitter.Merge();
    case SoftmaxStep::kStore:
      return emitter.StoreResult(key.result);
  }
}

}  // namespace innertile
