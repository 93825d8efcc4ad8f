#include "codegen/rows/recurrence.h"

#include "codegen/tile/accumulate.h"
#include "codegen/tile/tile_loop.h"
#include "model/arithmetic.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

#define ARGUMENT(type, field) INNERTILE_FIELD(type, args_, RecurrenceArgs, field)

constexpr int kTurnBytes = kRecurrenceDepthStep * sizeof(float);

class RecurrenceEmitter {
 public:
  RecurrenceEmitter(const Machine& machine, const RecurrenceKey& key, Value args)
      : machine_(machine),
        key_(key),
        args_(args),
        group_(RecurrenceRows(machine.unit)),
        type_(kF32.Times(machine.unit.bytes / 4)),
        group_type_(kF32.Times(group_)),
        stride_(ARGUMENT(kI64, state_stride)),
        recalled_(LocalBuffer(kMostRecurrenceRows * sizeof(float))) {}

  void Emit() const {
    const Variable from(ARGUMENT(kPointer, from));
    if (key_.recalls) ForEachGroup([&](Value row) { RecallFirst(*from, row); });
    const Value last = ARGUMENT(kI64, tokens) - 1;
    For(0, last, 1, [&](Value token) {
      MakeUpdates(token);
      ForEachGroup([&](Value row) { Update(*from, token, row, false); });
      from.Set(ARGUMENT(kPointer, to));
    });
    MakeUpdates(last);
    ForEachGroup([&](Value row) { Update(*from, last, row, true); });
  }

 private:
  using Sums = std::vector<Variable>;

  // A token waits for the sums of the one before. The other groups fill that time.
  void ForEachGroup(const std::function<void(Value)>& visit) const {
    For(0, ARGUMENT(kI64, rows), group_, visit);
  }

  [[nodiscard]] Sums Zeros() const {
    Sums sums;
    for (int i = 0; i < group_; ++i) sums.emplace_back(Constant(type_, 0));
    return sums;
  }

  // Lane i is the sum of sums[i]. Neighbours are added first, since x86 has an instruction for that
  // within 128 bits.
  static Value Totals(const Sums& sums) {
    const auto add_neighbours = [](Value first, Value second) {
      const int lanes = first.Lanes();
      const auto pick = [&](int odd) {
        return Shuffle(first, second, lanes, [&](int lane) {
          return lane / 4 * 4 + lane % 2 * 2 + odd + lane / 2 % 2 * lanes;
        });
      };
      return pick(0) + pick(1);
    };
    Values fours;
    for (size_t i = 0; i < sums.size(); i += 4) {
      Value total = add_neighbours(add_neighbours(*sums[i], *sums[i + 1]),
                                   add_neighbours(*sums[i + 2], *sums[i + 3]));
      for (int half = total.Lanes() / 2; half >= 4; half /= 2)
        total = Slice(total, 0, half) + Slice(total, half, half);
      fours.push_back(total);
    }
    return Concatenate(fours);
  }

  void Accumulate(const Variable& sum, Value state, Value vector) const {
    sum.Set(MultiplyAdd(machine_, state, vector, *sum));
  }

  [[nodiscard]] Value OfToken(Value rows, Value token) const {
    return rows + token * ARGUMENT(kI64, key_stride);
  }

  [[nodiscard]] Value ValuesOf(Value token, Value row) const {
    return ARGUMENT(kPointer, values) + token * ARGUMENT(kI64, value_stride) + row * 4;
  }

  // Replaces a token's v by its u. In a loop of its own, this holds up no pass.
  void MakeUpdates(Value token) const {
    const Value gain = Broadcast(group_type_, ARGUMENT(kPointer, gains) + token * 4);
    ForEachGroup([&](Value row) {
      Value u = Load(group_type_, ValuesOf(token, row));
      if (key_.recalls) {
        const Value recalled = Load(group_type_, recalled_ + row * 4);
        u = u - (key_.decays_by_column
                     ? recalled
                     : recalled * Broadcast(group_type_, ARGUMENT(kPointer, decays) + token * 4));
      }
      Store(u * gain, ValuesOf(token, row));
    });
  }

  // A turn takes a cache line of each row.
  void AlongDepth(const std::function<void(Value)>& turn) const {
    const Value end = ARGUMENT(kI64, depth) * 4;
    const Variable offset(Index(0));
    DoWhile([&] {
      turn(*offset);
      offset.Add(kTurnBytes);
      return *offset < end;
    });
  }

  void RecallFirst(Value state, Value row) const {
    const Streams from(state + row * stride_, stride_, group_);
    const Value keys = ARGUMENT(kPointer, recall_keys);
    const Sums recalled = Zeros();
    AlongDepth([&](Value offset) {
      for (int part = 0; part < kTurnBytes; part += type_.Bytes()) {
        const Value key = Load(type_, keys + offset + part);
        for (int i = 0; i < group_; ++i)
          Accumulate(recalled[i], Load(type_, from.At(i, part)), key);
      }
      from.Advance(kTurnBytes);
    });
    Store(Totals(recalled), recalled_ + row * 4);
  }

  // The last token has no next one to recall for. It fetches the next strip instead.
  void Update(Value state, Value token, Value row, bool is_last) const {
    const bool recalls = key_.recalls && !is_last;
    const Value values = ValuesOf(token, row);
    const Streams from(state + row * stride_, stride_, group_);
    const Streams to(ARGUMENT(kPointer, to) + row * stride_, stride_, group_);
    const Variable ahead(state + (row + ARGUMENT(kI64, rows)) * stride_);
    const Value queries = OfToken(ARGUMENT(kPointer, queries), token);
    const Value keys = OfToken(ARGUMENT(kPointer, keys), token);
    const Value next_keys = OfToken(ARGUMENT(kPointer, recall_keys), token + 1);
    const Value decays = OfToken(ARGUMENT(kPointer, column_decays), token);
    Value decay;
    if (!key_.decays_by_column) decay = Broadcast(type_, ARGUMENT(kPointer, decays) + token * 4);
    // Sixteen registers have no room for all of these. A key can be an operand in memory, but u
    // would have to be broadcast again, which is a seventh slower on a Zen 3.
    const bool is_crowded = recalls && machine_.unit.registers < 32;
    const bool holds_updates = !is_crowded || !machine_.unit.overwrites_operands;
    Values updates;
    for (int i = 0; holds_updates && i < group_; ++i) {
      updates.push_back(Broadcast(type_, values + i * 4));
    }
    const Sums read = Zeros();
    const Sums recalled = Zeros();
    AlongDepth([&](Value offset) {
      for (int part = 0; part < kTurnBytes; part += type_.Bytes()) {
        const auto load = [&](Value vectors) { return Load(type_, vectors + offset + part); };
        const Value kept = key_.decays_by_column ? load(decays) : decay;
        const Value key = load(keys);
        const Value query = load(queries);
        const Value next_key = recalls && !is_crowded ? load(next_keys) : Value();
        for (int i = 0; i < group_; ++i) {
          const Value u = holds_updates ? updates[i] : Broadcast(type_, values + i * 4);
          const Value updated = MultiplyAdd(machine_, u, key, Load(type_, from.At(i, part)) * kept);
          Store(updated, to.At(i, part));
          Accumulate(read[i], updated, query);
          if (recalls) Accumulate(recalled[i], updated, is_crowded ? load(next_keys) : next_key);
          // Were this its last use, a sum would move into its register, and others would spill.
          if (is_crowded) Pin(machine_, updated);
        }
      }
      for (int i = 0; is_last && i < group_; ++i)
        Prefetch(*ahead + i * kTurnBytes, CacheLevel::kL1);
      ahead.Add(group_ * kTurnBytes);
      from.Advance(kTurnBytes);
      to.Advance(kTurnBytes);
    });
    if (recalls) Store(Totals(recalled), recalled_ + row * 4);
    Store(Totals(read), values);
  }

  const Machine& machine_;
  const RecurrenceKey& key_;
  Value args_;
  int group_;
  Type type_;
  Type group_type_;
  Value stride_;
  Value recalled_;  // what each row gives back for the next token's k
};

#undef ARGUMENT

}  // namespace

void EmitRecurrence(const Machine& machine, const RecurrenceKey& key, Value args) {
  RecurrenceEmitter(machine, key, args).Emit();
}

}  // namespace innertile
