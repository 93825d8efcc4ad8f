#include "codegen/tile/portable_model.h"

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

// Gives one of the k values of each lane's group.
Value Term(const Machine& machine, const Intrinsic& intrinsic, Value groups, Element type,
           int term) {
  const int bits = 8 * Bytes(type);
  const Value top = groups << (32 - bits * (term + 1));
  if (type == Element::kBF16) return FlushToZero(Reinterpret(top & -0x10000, kF32));
  if (type == Element::kF16)
    return Convert(machine, UnsignedCast(top >> 16, kI16), type, intrinsic.acc);
  return type == Element::kU8 ? top >> (32 - bits) : ShiftRightSigned(top, 32 - bits);
}

}  // namespace

Value RunMatrixModel(const Machine& machine, const Intrinsic& intrinsic, Value acc, Value lhs,
                     Value rhs) {
  const Type groups = kI32.Times(intrinsic.lanes);
  const bool is_float = intrinsic.model == Model::kEvenAndOddSums;
  std::vector<Variable> sums;
  sums.reserve(intrinsic.k);
  for (int term = 0; term < intrinsic.k; ++term) sums.emplace_back(Constant(acc.GetType(), 0));
  For(0, Index(intrinsic.matrix->steps), 1, [&](Value step) {
    const Value left = Splat(Load(kI32, lhs + step * kI32.Bytes()), groups.lanes);
    const Value right = Load(groups, rhs + step * groups.Bytes());
    for (int term = 0; term < intrinsic.k; ++term) {
      const Value a = Term(machine, intrinsic, left, intrinsic.lhs, term);
      const Value b = Term(machine, intrinsic, right, intrinsic.rhs, term);
      sums[term].Set(is_float ? FlushToZero(Fma(a, b, *sums[term])) : *sums[term] + a * b);
    }
  });
  if (is_float) return FlushToZero(FlushToZero(acc) + FlushToZero(*sums[0] + *sums[1]));
  for (const Variable& sum : sums) acc = acc + *sum;
  return acc;
}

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
    case Model::kEvenAndOddSums:
      throw std::logic_error("only a matrix unit has even and odd sums");
  }
  return acc;
}

}  // namespace innertile
