#include "codegen/epilogue/epilogue.h"

#include <vector>

#include "codegen/epilogue/activation.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

// Gives round(x / scale) + zero, to the nearest even and saturated. NaN gives -128.
Value Requantize(Value x, double scale, double zero) {
  const Value bounded = Min(Max(x / scale, INT8_MIN - zero), INT8_MAX - zero);
  return RoundIntoLowBits(bounded) + static_cast<int>(zero);
}

// Storing one value at a time beats the scatter instructions.
void StoreStrided(Value vector, const LanesInMemory& lanes) {
  const Type scalar = vector.GetType().Scalar();
  const Value staging = LocalBuffer(vector.GetType().Bytes());
  StoreInPlace(vector, staging);
  const Variable to(lanes.first);
  const auto store = [&](Value lane) {
    Store(LoadInPlace(scalar.AsInteger(), staging + lane * scalar.Bytes()), *to);
    to.Add(lanes.stride);
  };
  If(
      lanes.count >= vector.Lanes(),
      [&] {
        for (int lane = 0; lane < vector.Lanes(); ++lane) store(Index(lane));
      },
      [&] { For(0, lanes.count, 1, store); });
}

void StoreLanes(const Machine& machine, Value vector, const LanesInMemory& lanes) {
  If(
      lanes.stride == vector.GetType().Scalar().Bytes(),
      [&] {
        (lanes.is_usually_whole ? StoreUpTo : StoreFirst)(machine, vector, lanes.first,
                                                          lanes.count);
      },
      [&] { StoreStrided(vector, lanes); }, Odds::kLikely);
}

Value Apply(const Machine& machine, const EpilogueOperation& operation, Value x, Value operand,
            const std::function<Value()>& c) {
  const auto [first, second] = operation.numbers;
  switch (operation.action) {
    case Action::kTimesNumber:
    case Action::kTimesOperand:
      return x * operand;
    case Action::kPlusScaledC:
      return operand.Exists() ? MultiplyAdd(machine, c(), operand, x) : x + c();
    case Action::kPlusOperand:
      return x + operand;
    case Action::kActivate:
      return Activate(machine, operation.activation, x);
    case Action::kClamp:
      return Min(Number(x.GetType(), second), Max(Number(x.GetType(), first), x));
    case Action::kRequantize:
      return BitCast(Requantize(x, first, second), x.GetType());
  }
  return x;
}

void ActivateTogether(const Machine& machine, Activation activation,
                      const std::vector<Variable>& values) {
  Values parts;
  for (const Variable& value : values) parts.push_back(*value);
  const Value all = Activate(machine, activation, Concatenate(parts));
  const int lanes = parts[0].Lanes();
  for (int i = 0; i < std::ssize(values); ++i) values[i].Set(Slice(all, i * lanes, lanes));
}

}  // namespace

Value LoadLanes(const Machine& machine, Type type, const LanesInMemory& lanes) {
  return IfElse(
      lanes.stride == type.Scalar().Bytes(),
      [&] {
        return (lanes.is_usually_whole ? LoadUpTo : LoadFirst)(machine, type, lanes.first,
                                                               lanes.count);
      },
      [&] { return GatherFirst(type, lanes.first, lanes.stride, Min(lanes.count, type.lanes)); });
}

void EmitEpilogue(const Machine& machine, const EpilogueTypes& types,
                  std::span<const EpilogueOperation> chain, const Values& sums,
                  const std::function<LanesInMemory(int)>& place_of) {
  const Type result = TypeOf(types.result).Times(sums[0].Lanes());
  std::vector<Variable> values;
  for (const Value vector : sums)
    values.emplace_back(Convert(machine, vector, types.acc, types.math));
  for (const EpilogueOperation& operation : chain) {
    const auto apply = [&] {
      if (operation.action == Action::kActivate && values.size() == kVectorsActivatedTogether) {
        return ActivateTogether(machine, operation.activation, values);
      }
      Value operand = operation.operand ? operation.operand() : Value();
      for (int i = 0; i < std::ssize(values); ++i) {
        if (operation.operand_of) operand = operation.operand_of(i);
        values[i].Set(Apply(machine, operation, *values[i], operand, [&] {
          return Convert(machine, LoadLanes(machine, result, place_of(i)), types.result,
                         types.math);
        }));
      }
    };
    operation.applies ? If(operation.applies(), apply, {}, operation.odds) : apply();
  }
  for (int i = 0; i < std::ssize(values); ++i) {
    // Requantizing, which an i8 result ends with, has left whole numbers in the lanes.
    StoreLanes(machine,
               types.result == Element::kI8
                   ? SignedCast(Reinterpret(*values[i], kI32), kI8)
                   : Convert(machine, *values[i], types.math, types.result),
               place_of(i));
  }
}

}  // namespace innertile
