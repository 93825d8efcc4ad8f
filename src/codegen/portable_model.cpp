#include "codegen/portable_model.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

Value FlushToZero(Value floats) {
  const Value bits = Reinterpret(floats, kI32);
  return Reinterpret(Select((bits & 0x7f800000) != 0, bits, bits & (int64_t{1} << 31)), kF32);
}

Value Doubles(Value floats) { return SignedCast(FlushToZero(floats), kF64); }

// Cuts f64s down to f32s, and sets the last bit if any that was cut off is set.
Value NarrowToOdd(Value bits) {
  constexpr int64_t kLastBit = int64_t{1} << 29;
  const Value odd = Select((bits & (kLastBit - 1)) != 0, (bits & -kLastBit) | kLastBit, bits);
  const Value doubles = Reinterpret(odd, kF64);
  return SignedCast(Select(Abs(doubles) < 0x1p-126, doubles * 0, doubles), kF32);
}

Value MultiplyToOdd(Value left, Value right) {
  return NarrowToOdd(Reinterpret(Doubles(left) * Doubles(right), kI64));
}

Value AddToOdd(Value left, Value right) {
  const Value a = Doubles(left);
  const Value b = Doubles(right);
  const Value sum = a + b;
  // Knuth's two-sum gives what even f64 loses, and so on which side the exact sum lies.
  const Value error = (a - (sum - (sum - a))) + (b - (sum - a));
  const Value bits = Reinterpret(sum, kI64);
  const Value toward_zero = Select((Reinterpret(error, kI64) ^ bits) < 0, bits - 1, bits);
  return NarrowToOdd(Select(Abs(error) > 0, toward_zero | 1, bits));
}

}  // namespace

Value RunModel(const Machine& machine, const Intrinsic& intrinsic, Value acc, Value lhs,
               Value rhs) {
  // Views have already put each lane's values in that lane.
  const Swizzle* swizzle = intrinsic.Views() == 1 ? intrinsic.swizzle : nullptr;
  const auto terms = [&](Value operand, Element type, int (*Swizzle::*group)(int, int)) {
    Values values;
    for (int term = 0; term < intrinsic.k; ++term) {
      const Value picked = Shuffle(operand, acc.Lanes(), [&](int lane) {
        return (swizzle == nullptr ? lane : (swizzle->*group)(0, lane)) * intrinsic.k + term;
      });
      values.push_back(Convert(machine, picked, type, Accumulator(type)));
    }
    return values;
  };
  const Values left = terms(lhs, intrinsic.lhs, &Swizzle::row);
  const Values right = terms(rhs, intrinsic.rhs, &Swizzle::column);
  const auto pair = [&](int term) {
    return left[term] * right[term] + left[term + 1] * right[term + 1];
  };
  switch (intrinsic.model) {
    case Model::kMultiplyThenAdd:
      for (int term = 0; term < intrinsic.k; ++term) acc = acc + left[term] * right[term];
      break;
    case Model::kFused:
      for (int term = 0; term < intrinsic.k; ++term) acc = Fma(left[term], right[term], acc);
      break;
    case Model::kFusedFlushToZero:
      for (int term = intrinsic.k - 1; term >= 0; --term) {
        acc = FlushToZero(Fma(FlushToZero(left[term]), FlushToZero(right[term]), FlushToZero(acc)));
      }
      break;
    case Model::kSaturatePairs:
      acc = acc + SignedCast(Max(Min(pair(0), 32767), -32768), kI16);
      break;
    case Model::kWrapPairs:
      for (int term = 0; term < intrinsic.k; term += 2) {
        acc = acc + SignedCast(SignedCast(pair(term), kI16), kI32);
      }
      break;
    case Model::kPairsRoundedToOdd:
      for (int term = 0; term < intrinsic.k; term += 2) {
        acc = AddToOdd(acc, AddToOdd(MultiplyToOdd(left[term], right[term]),
                                     MultiplyToOdd(left[term + 1], right[term + 1])));
      }
      break;
  }
  return acc;
}

}  // namespace innertile
