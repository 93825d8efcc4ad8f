#include "codegen/quantized/quantize.h"

#include "model/kernel_abi.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

constexpr int kSliceValues = 32;

// Below this, 127 / largest would overflow. Such a block counts as zeros.
constexpr double kSmallestBlock = 0x1p-120;

// Magnitudes compare as integers, and so NaN beats everything.
Value LargestMagnitude(const Machine& machine, Value values, int count) {
  const Type type = kI32.Times(machine.unit.bytes / 4);
  Value largest = Load(type, values) & 0x7fffffff;
  for (int offset = type.Bytes(); offset < 4 * count; offset += type.Bytes()) {
    largest = Max(largest, Load(type, values + offset) & 0x7fffffff);
  }
  for (int half = type.lanes / 2; half > 0; half /= 2) {
    largest = Max(Slice(largest, 0, half), Slice(largest, half, half));
  }
  return BitCast(largest, kF32);
}

// Adds each lane to the one `distance` further on, until `length` lanes have become `distance`.
Value SumRuns(Value values, int length, int distance) {
  for (; length > distance; length /= 2) {
    const int half = length / 2;
    const auto part = [&](int offset) {
      return Shuffle(values, values.Lanes() / 2,
                     [&](int lane) { return lane / half * length + lane % half + offset; });
    };
    values = part(0) + part(half);
  }
  return values;
}

// What the intrinsic will have added in each run for the zero point alone, negated.
Value RunStarts(const BlockScheme& scheme, Value whole, Value zero_point) {
  // A 16-bit accumulator has two halves to a lane, and each takes two of a step's four values.
  const Value sums = scheme.intrinsic->acc == Element::kI16
                         ? SumRuns(SumRuns(whole, scheme.run, kStepValues), 2, 1)
                         : SignedCast(SumRuns(whole, scheme.run, 1), kI32);
  return sums * Splat(SignedCast(zero_point * -1, sums.GetType().Scalar()), sums.Lanes());
}

Value AsOperands(const BlockScheme& scheme, Value whole) {
  if (scheme.PartsPerStep() == 1) return SignedCast(whole, kI8);
  return Shuffle(whole, kSliceValues,
                 [](int lane) { return lane / 4 * 4 + lane % 2 * 2 + lane % 4 / 2; });
}

}  // namespace

void EmitQuantize(const Machine& machine, const QuantizeKey& key, Value args) {
  const BlockScheme& scheme = key.scheme;
  const Variable from(INNERTILE_FIELD(kPointer, args, BlockArgs, from));
  const Variable to(INNERTILE_FIELD(kPointer, args, BlockArgs, to));
  const Value zero_point = INNERTILE_FIELD(kI64, args, BlockArgs, zero_point);
  Repeat(INNERTILE_FIELD(kI64, args, BlockArgs, blocks), [&] {
    const Value largest = LargestMagnitude(machine, *from, scheme.block);
    const Value scale =
        Select(largest <= kSmallestBlock, Constant(kF32, 0), largest) / 127 + largest * 0;
    const Value inverse = Select(largest > kSmallestBlock, Constant(kF32, 127) / largest, 0);
    Store(scale, *to + scheme.ActivationScaleOffset());
    For(0, Index(scheme.block / kSliceValues), 1, [&](Value slice) {
      const auto store = [&](Value value, int offset) {
        Store(value, *to + offset + slice * value.GetType().Bytes());
      };
      const Value scaled = Load(kF32.Times(kSliceValues), *from) * Splat(inverse, kSliceValues);
      const Value whole = SignedCast(RoundIntoLowBits(scaled), kI16);
      store(AsOperands(scheme, whole), 0);
      if (scheme.has_zero) {
        store(RunStarts(scheme, whole, zero_point), scheme.ActivationStartsOffset());
      }
      if (scheme.minimums != Minimums::kNone) {
        const Value sums = SumRuns(whole, scheme.group, 1);
        store(
            scheme.minimums == Minimums::kPerGroup ? sums : SignedCast(Lane(sums, 0), kF32) * scale,
            scheme.ActivationSumsOffset());
      }
      from.Add(4 * kSliceValues);
    });
    to.Add(scheme.ActivationBytes());
  });
}

}  // namespace innertile
