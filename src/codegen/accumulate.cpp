#include "codegen/accumulate.h"

#include <array>

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

// The `term`th of each lane's k values, in a type that holds their products.
Value Term(const Machine& machine, const Intrinsic& intrinsic, Value operand, Element type,
           int term) {
  const Value picked =
      Shuffle(operand, intrinsic.lanes, [&](int lane) { return lane * intrinsic.k + term; });
  return Convert(machine, picked, type, Accumulator(type));
}

Value FlushToZero(Value floats) {
  const Value bits = Reinterpret(floats, kI32);
  return Reinterpret(Select((bits & 0x7f800000) != 0, bits, bits & (int64_t{1} << 31)), kF32);
}

Value RunModel(const Machine& machine, const Intrinsic& intrinsic, Value acc, Value lhs,
               Value rhs) {
  const auto left = [&](int term) { return Term(machine, intrinsic, lhs, intrinsic.lhs, term); };
  const auto right = [&](int term) { return Term(machine, intrinsic, rhs, intrinsic.rhs, term); };
  switch (intrinsic.model) {
    case Model::kMultiplyThenAdd:
      for (int term = 0; term < intrinsic.k; ++term) acc = acc + left(term) * right(term);
      break;
    case Model::kFused:
      for (int term = 0; term < intrinsic.k; ++term) acc = Fma(left(term), right(term), acc);
      break;
    case Model::kFusedFlushToZero:
      for (int term = intrinsic.k - 1; term >= 0; --term) {
        acc = FlushToZero(Fma(FlushToZero(left(term)), FlushToZero(right(term)), FlushToZero(acc)));
      }
      break;
    case Model::kSaturatePairs:
      acc =
          acc + SignedCast(Max(Min(left(0) * right(0) + left(1) * right(1), 32767), -32768), kI16);
      break;
  }
  return acc;
}

}  // namespace

Type AccumulatorType(const Intrinsic& intrinsic) {
  return TypeOf(intrinsic.acc).Times(intrinsic.lanes);
}

Value Accumulate(const Machine& machine, const Intrinsic& intrinsic, Value acc, Value lhs,
                 Value rhs) {
  const Values operands = {acc, Reinterpret(lhs, TypeOf(intrinsic.lhs)),
                           Reinterpret(rhs, TypeOf(intrinsic.rhs))};
  if (machine.portable) {
    // Out of line, since a copy for each accumulator would take minutes to compile.
    return CallHelper("model_" + Name(intrinsic), operands, [&](const Values& in) {
      return RunModel(machine, intrinsic, in[0], in[1], in[2]);
    });
  }
  constexpr std::array<std::string_view, 3> kNames = {"acc", "lhs", "rhs"};
  const Value sum = InlineIr(intrinsic.ir, acc.GetType(), kNames, operands);
  // Reordering the steps, or regrouping integer sums, would take registers.
  return Pin(machine, sum);
}

Value Broadcast(Type vector, Value address) {
  return Splat(Load(vector.Scalar(), address), vector.lanes);
}

Value Pin(const Machine& machine, Value vector) {
  return machine.portable ? vector : Opaque(vector);
}

}  // namespace innertile
