#include "codegen/rows/row_steps.h"

#include <limits>

#include "codegen/epilogue/activation.h"
#include "codegen/epilogue/epilogue.h"
#include "codegen/epilogue/exponential.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

#define ARGUMENT(type, field) INNERTILE_FIELD(type, args_, RowArgs, field)

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

// Some neighbouring values of a row: several vectors, or one that the row's end may cut short.
struct Span {
  const Machine& machine;
  Type type;
  Value offset;  // in bytes
  Value count;   // of the values from here to the end; absent if the span is whole

  [[nodiscard]] Value Read(Value row) const {
    return count.Exists() ? LoadUpTo(machine, type, row + offset, count) : Load(type, row + offset);
  }
  void Write(Value values, Value row) const {
    count.Exists() ? StoreUpTo(machine, values, row + offset, count) : Store(values, row + offset);
  }
  [[nodiscard]] Value Fill(Value scalar) const { return Splat(scalar, type.lanes); }
};

// Gives a span's values.
using Formula = std::function<Value(const Span&)>;

class RowEmitter {
 public:
  RowEmitter(const Machine& machine, Value args)
      : machine_(machine),
        args_(args),
        lanes_(machine.unit.bytes / 4),
        columns_(ARGUMENT(kI64, columns)),
        first_(ARGUMENT(kF32, first)),
        second_(ARGUMENT(kF32, second)) {}

  void Emit(const RowKey& key) {
    For(0, ARGUMENT(kI64, rows), 1, [&](Value row) {
      row_ = row;
      from_ = ARGUMENT(kPointer, from) + row * ARGUMENT(kI64, from_stride);
      to_ = ARGUMENT(kPointer, to) + row * ARGUMENT(kI64, to_stride);
      EmitRow(key);
    });
  }

 private:
  void EmitRow(const RowKey& key) const {
    const auto activate = [&](Activation activation) {
      Map([&](Value x) { return Activate(machine_, activation, x); });
    };
    const auto like = [](Value x, Value scalar) { return Splat(scalar, x.Lanes()); };
    switch (key.operation) {
      using enum RowOperation;
      case kStore:
        return StoreAs(key.result);
      case kAdd:
        return Combine([](Value x, Value y) { return x + y; });
      case kAddWeighted: {
        const Value weight =
            Load(kF32, ARGUMENT(kPointer, weights) + row_ * ARGUMENT(kI64, weight_stride));
        // The product is rounded, as it would be by a step of its own.
        return Combine([&](Value x, Value y) { return x + y * like(y, weight); });
      }
      case kMultiply:
        return Combine([](Value x, Value y) { return x * y; });
      case kDivide:
        return Combine([](Value x, Value y) { return x / y; });
      case kRotatePairs:
        return RotatePairs();
      case kRotateHalves:
        return RotateHalves();
      case kScale:
        return Map(
            [&](Value x) { return MultiplyAdd(machine_, x, like(x, first_), like(x, second_)); });
      case kClamp:
        return Map([&](Value x) { return Max(like(x, first_), Min(like(x, second_), x)); });
      case kRelu:
        return activate(Activation::kRelu);
      case kGelu:
        return activate(Activation::kGelu);
      case kGeluTanh:
        return activate(Activation::kGeluTanh);
      case kSilu:
        return activate(Activation::kSilu);
      case kSigmoid:
        return Map([&](Value x) { return Constant(x.GetType(), 1) / (Exp(machine_, x * -1) + 1); });
      case kTanh:
        return Map([&](Value x) { return TanhTimes(machine_, x, Constant(x.GetType(), 1)); });
      case kSoftplus:
        return Map([&](Value x) { return Softplus(machine_, x); });
      case kExp:
        return Map([&](Value x) { return Exp(machine_, x); });
      case kSquare:
        return Map([](Value x) { return x * x; });
      case kRmsNorm:
        return Divide(Input(), Root(Mean(Squares(Input())) + first_));
      case kLayerNorm: {
        const Value mean = Mean(Input());
        const Formula centred = [&](const Span& span) {
          return span.Read(from_) - span.Fill(mean);
        };
        return Divide(centred, Root(Mean(Squares(centred)) + first_));
      }
      case kL2Norm:
        return Divide(Input(), Max(first_, Root(Sum(Squares(Input())))));
      case kSoftmax:
        return Softmax();
      case kReplaceNan:
        return Map([&](Value x) {
          return Select(x == x, x, like(x, first_));
        });  // NOLINT(misc-redundant-expression)
      case kConvolve:
        return Convolve();
      case kSplitTriples:
        return SplitTriples();
      case kJoinTriples:
        return JoinTriples();
    }
  }

  void ForEachSpan(Value begin, Value end, const std::function<void(const Span&)>& visit) const {
    const Type several = kF32.Times(lanes_ * kVectorsActivatedTogether);
    const Value whole = begin + ((end - begin) & -several.lanes);
    For(begin * 4, whole * 4, several.Bytes(),
        [&](Value offset) { visit({machine_, several, offset}); });
    For(whole, end, lanes_,
        [&](Value column) { visit({machine_, kF32.Times(lanes_), column * 4, end - column}); });
  }

  void Write(const Formula& formula) const {
    ForEachSpan(Index(0), columns_, [&](const Span& span) { span.Write(formula(span), to_); });
  }

  void Map(const std::function<Value(Value)>& function) const {
    Write([&](const Span& span) { return function(span.Read(from_)); });
  }

  [[nodiscard]] Value OperandRow() const {
    return ARGUMENT(kPointer, operand) + row_ * ARGUMENT(kI64, operand_stride);
  }

  void Combine(const std::function<Value(Value, Value)>& function) const {
    const Value operand = OperandRow();
    If(
        ARGUMENT(kI64, operand_column_stride) == 0,
        [&] {
          const Value single = Load(kF32, operand);
          Write([&](const Span& span) { return function(span.Read(from_), span.Fill(single)); });
        },
        [&] {
          Write([&](const Span& span) { return function(span.Read(from_), span.Read(operand)); });
        });
  }

  void StoreAs(Element result) const {
    const auto store = [&](Value stride) {
      ForEachSpan(Index(0), columns_, [&](const Span& span) {
        const Value count = span.count.Exists() ? span.count : Index(span.type.lanes);
        EmitEpilogue(
            machine_, {Element::kF32, Element::kF32, result}, {}, {span.Read(from_)},
            [&](int) { return LanesInMemory{to_ + (span.offset >> 2) * stride, stride, count}; });
      });
    };
    const Value stride = ARGUMENT(kI64, to_column_stride);
    If(stride == Bytes(result), [&] { store(Index(Bytes(result))); }, [&] { store(stride); });
  }

  // The order of a reduction depends on the number of columns alone.
  [[nodiscard]] Value Reduce(const Formula& formula, Value (*combine)(Value, Operand),
                             double neutral) const {
    std::vector<Variable> totals;
    totals.reserve(kVectorsActivatedTogether);
    for (int i = 0; i < kVectorsActivatedTogether; ++i) {
      totals.emplace_back(Constant(kF32.Times(lanes_), neutral));
    }
    ForEachSpan(Index(0), columns_, [&](const Span& span) {
      Value terms = formula(span);
      if (span.count.Exists()) terms = Select(FirstLanes(span.count, lanes_), terms, neutral);
      for (int i = 0; i * lanes_ < terms.Lanes(); ++i) {
        totals[i].Set(combine(*totals[i], Slice(terms, i * lanes_, lanes_)));
      }
    });
    const Value total = combine(combine(*totals[0], *totals[1]), combine(*totals[2], *totals[3]));
    return Lane(AcrossLanes(total, combine), 0);
  }

  [[nodiscard]] Value Sum(const Formula& formula) const { return Reduce(formula, operator+, 0); }
  [[nodiscard]] Value Mean(const Formula& formula) const {
    return Sum(formula) / SignedCast(columns_, kF32);
  }
  [[nodiscard]] Formula Input() const {
    return [this](const Span& span) { return span.Read(from_); };
  }
  static Formula Squares(const Formula& formula) {
    return [formula](const Span& span) {
      const Value x = formula(span);
      return x * x;
    };
  }
  static Value Root(Value x) { return CallLlvmIntrinsic("llvm.sqrt", kF32, {&x, 1}); }

  void Divide(const Formula& formula, Value divisor) const {
    const Value factor = Constant(kF32, 1) / divisor;
    Write([&](const Span& span) { return formula(span) * span.Fill(factor); });
  }

  void Softmax() const {
    const Value largest = Reduce(Input(), Max, kMinusInfinity);
    const Value sum = Sum([&](const Span& span) {
      const Value weights = ExpOfNonPositive(machine_, span.Read(from_) - span.Fill(largest));
      span.Write(weights, to_);
      return weights;
    });
    Divide([&](const Span& span) { return span.Read(to_); }, sum);
  }

  void CopyFrom(Value column) const {
    ForEachSpan(column, columns_, [&](const Span& span) { span.Write(span.Read(from_), to_); });
  }

  void RotatePairs() const {
    const Value operand = OperandRow();
    const Value count = ARGUMENT(kI64, count);
    ForEachSpan(Index(0), count, [&](const Span& span) {
      const int lanes = span.type.lanes;
      const Value x = span.Read(from_);
      const Value angles = span.Read(operand);
      const Value straight = x * Shuffle(angles, lanes, [](int lane) { return lane & ~1; });
      const Value crossed = Shuffle(x, lanes, [](int lane) { return lane ^ 1; }) *
                            Shuffle(angles, lanes, [](int lane) { return lane | 1; });
      span.Write(Shuffle(straight - crossed, straight + crossed, lanes,
                         [&](int lane) { return lane + lane % 2 * lanes; }),
                 to_);
    });
    CopyFrom(count);
  }

  void RotateHalves() const {
    const Value operand = OperandRow();
    const Value count = ARGUMENT(kI64, count);
    const Value half_bytes = count * 2;
    ForEachSpan(Index(0), count >> 1, [&](const Span& span) {
      const Value x = span.Read(from_);
      const Value y = span.Read(from_ + half_bytes);
      const Value cosine = span.Read(operand);
      const Value sine = span.Read(operand + half_bytes);
      span.Write(x * cosine - y * sine, to_);
      span.Write(x * sine + y * cosine, to_ + half_bytes);
    });
    CopyFrom(count);
  }

  void Convolve() const {
    const Value weights = ARGUMENT(kPointer, operand);
    const Value weight_stride = ARGUMENT(kI64, operand_stride);
    const Value stride = ARGUMENT(kI64, from_stride);
    const Value later_taps = ARGUMENT(kI64, count) - 1;
    Write([&](const Span& span) {
      const Variable x(from_);
      const Variable w(weights);
      const Variable sum(span.Read(*x) * span.Read(*w));
      Repeat(later_taps, [&] {
        x.Add(stride);
        w.Add(weight_stride);
        sum.Set(MultiplyAdd(machine_, span.Read(*x), span.Read(*w), *sum));
      });
      return *sum;
    });
  }

  // Each of these two takes one row of triples, and whole vectors of the three rows.
  void SplitTriples() const {
    const Value stride = ARGUMENT(kI64, to_stride);
    For(0, columns_, lanes_, [&](Value column) {
      const Value triples = Load(kF32.Times(3 * lanes_), from_ + column * 12);
      for (int row = 0; row < 3; ++row) {
        Store(Shuffle(triples, lanes_, [&](int lane) { return 3 * lane + row; }),
              to_ + stride * row + column * 4);
      }
    });
  }

  void JoinTriples() const {
    const Value stride = ARGUMENT(kI64, from_stride);
    For(0, columns_, lanes_, [&](Value column) {
      Values rows;
      for (const int row : {0, 1, 2, 2})
        rows.push_back(Load(kF32.Times(lanes_), from_ + stride * row + column * 4));
      Store(Shuffle(Concatenate(rows), 3 * lanes_,
                    [&](int lane) { return lane % 3 * lanes_ + lane / 3; }),
            to_ + column * 12);
    });
  }

  const Machine& machine_;
  Value args_;
  int lanes_;
  Value columns_;
  Value first_;
  Value second_;
  // These three belong to the row that is being emitted.
  Value row_;
  Value from_;
  Value to_;
};

#undef ARGUMENT

}  // namespace

void EmitRowStep(const Machine& machine, const RowKey& key, Value args) {
  RowEmitter(machine, args).Emit(key);
}

}  // namespace innertile
