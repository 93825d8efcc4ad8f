#include "codegen/tile/accumulate.h"

#include <array>

#include "codegen/tile/portable_model.h"

namespace innertile {

using namespace ir;  // NOLINT(google-build-using-namespace)

Type AccumulatorType(const Intrinsic& intrinsic) {
  return TypeOf(intrinsic.acc).Times(intrinsic.AccumulatorLanes());
}

Type LhsType(const Intrinsic& intrinsic) {
  const int groups = intrinsic.Rows() > 1 ? intrinsic.Rows() : intrinsic.lanes;
  return TypeOf(intrinsic.lhs).Times(groups * intrinsic.k);
}

Type RhsType(const Intrinsic& intrinsic) {
  return TypeOf(intrinsic.rhs).Times(intrinsic.lanes * intrinsic.k);
}

Value Accumulate(const Machine& machine, const Intrinsic& intrinsic, Value acc, Value lhs,
                 Value rhs) {
  const Values operands = {acc, Reinterpret(lhs, TypeOf(intrinsic.lhs)),
                           Reinterpret(rhs, TypeOf(intrinsic.rhs))};
  if (machine.portable) {
    // The model is out of line, since a copy for each accumulator would take minutes to compile.
    return CallHelper("model_" + Name(intrinsic), operands, [&](const Values& in) {
      return RunModel(machine, intrinsic, in[0], in[1], in[2]);
    });
  }
  constexpr std::array<std::string_view, 3> kNames = {"acc", "lhs", "rhs"};
  const int shares = intrinsic.AccumulatorRegisters();
  Values sums;
  for (int i = 0; i < shares; ++i) {
    const auto share = [&](Value all) {
      return Slice(all, i * all.Lanes() / shares, all.Lanes() / shares);
    };
    const Values in = {share(acc), operands[1], share(operands[2])};
    // Reordering the steps, or regrouping integer sums, would take registers.
    sums.push_back(Pin(machine, InlineIr(intrinsic.ir, in[0].GetType(), kNames, in)));
  }
  return Concatenate(sums);
}

Value InAccumulatorOrder(const Intrinsic& intrinsic, const Values& rows) {
  const Swizzle* swizzle = intrinsic.swizzle;
  if (swizzle == nullptr) return rows[0];
  return Shuffle(rows.front(), rows.back(), intrinsic.AccumulatorLanes(), [&](int lane) {
    return swizzle->row(0, lane) * intrinsic.lanes + swizzle->column(0, lane);
  });
}

Value Broadcast(Type vector, Value address) {
  return Splat(Load(vector.Scalar(), address), vector.lanes);
}

Value Pin(const Machine& machine, Value vector) {
  return machine.portable ? vector : Opaque(vector);
}

}  // namespace innertile
