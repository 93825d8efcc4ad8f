#include "codegen/epilogue.h"

#include <algorithm>

#include "codegen/activation.h"
#include "model/arithmetic.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

Value Number(Type type, double number) {
  return type.kind == Kind::kFloat ? Constant(type, number)
                                   : Constant(type, static_cast<int64_t>(number));
}

// round(x / scale) + zero, to the nearest even and saturated. NaN gives -128.
Value Requantize(Value x, double scale, double zero) {
  const Value bounded = Min(Max(x / scale, INT8_MIN - zero), INT8_MAX - zero);
  // Adding this leaves no bits for a fraction, and the whole number at the bottom of the mantissa.
  const Value whole = Reinterpret(bounded + 0x1.8p23, kI32);
  return SignedCast(whole + static_cast<int>(zero), kI8);
}

}  // namespace

EpilogueEmitter::EpilogueEmitter(const Machine& machine, const Program& program, Value c,
                                 Value operands, Value n)
    : machine_(machine),
      program_(program),
      epilogue_(program.specification.epilogue),
      c_(c),
      n_(n) {
  for (int i = 0; i < epilogue_.Operands(); ++i)
    operands_.push_back(Load(kPointer, operands + 8 * i));
}

bool EpilogueEmitter::IsContiguous() const { return !program_.swapped || n_.Known() == 1; }

Value EpilogueEmitter::Address(Value matrix, Element type, const Place& place) const {
  const Value i = program_.swapped ? place.column : place.row;
  const Value j = program_.swapped ? place.row : place.column;
  return matrix + (i * n_ + j) * Bytes(type);
}

Value EpilogueEmitter::LoadMatrix(Value matrix, Element type, const Place& place) const {
  const Type vector = TypeOf(type).Times(place.lanes);
  const Value address = Address(matrix, type, place);
  return IsContiguous() ? LoadUpTo(machine_, vector, address, place.count)
                        : GatherFirst(vector, address, n_ * Bytes(type), place.count);
}

Value EpilogueEmitter::LoadOperand(const Step& step, int index, const Place& place) const {
  const Element math = epilogue_.Math();
  const Value values = operands_[index];
  if (step.kind->operand == StepOperand::kMatrix) return LoadMatrix(values, math, place);
  if (program_.swapped)
    return Splat(Load(TypeOf(math), values + place.row * Bytes(math)), place.lanes);
  return LoadUpTo(machine_, TypeOf(math).Times(place.lanes), values + place.column * Bytes(math),
                  place.count);
}

Value EpilogueEmitter::Apply(const Step& step, int operand, Value x, const Place& place) const {
  const auto [first, second] = step.numbers;
  const Type type = x.GetType();
  switch (step.kind->action) {
    case StepAction::kTimesNumber:
      return first == 0 ? Constant(type, 0) : x * Number(type, first);
    case StepAction::kPlusScaledC: {
      if (first == 0) return x;
      const Value c = Convert(machine_, LoadMatrix(c_, epilogue_.result, place), epilogue_.result,
                              epilogue_.Math());
      return first == 1 ? x + c : MultiplyAdd(machine_, c, Number(type, first), x);
    }
    case StepAction::kTimesOperand:
      return x * LoadOperand(step, operand, place);
    case StepAction::kPlusOperand:
      return x + LoadOperand(step, operand, place);
    case StepAction::kActivate:
      return Activate(machine_, step.kind->activation, x);
    case StepAction::kClamp:
      return Min(Number(type, second), Max(Number(type, first), x));
    case StepAction::kRequantize:
      return Requantize(x, first, second);
  }
  return x;
}

void EpilogueEmitter::StoreVector(Value sums, const Place& place) const {
  Value x = Convert(machine_, sums, program_.tile.intrinsic->acc, epilogue_.Math());
  int operand = 0;
  for (const Step& step : epilogue_.steps) {
    x = Apply(step, operand, x, place);
    if (step.kind->operand != StepOperand::kNone) ++operand;
  }
  const Element result = epilogue_.result;
  if (result != Element::kI8) x = Convert(machine_, x, epilogue_.Math(), result);
  const Value address = Address(c_, result, place);
  if (IsContiguous()) {
    StoreUpTo(machine_, x, address, place.count);
  } else {
    ScatterFirst(x, address, n_ * Bytes(result), place.count);
  }
}

void EpilogueEmitter::PrefetchTile(Value row, Value column) const {
  if (!IsContiguous()) return;
  const int64_t bytes = program_.TileColumns() * Bytes(epilogue_.result);
  For(row, row + program_.tile.rows, 1, [&](Value each) {
    for (int64_t offset = bytes - 1; offset >= 0; offset -= kCacheLine) {
      Prefetch(Address(c_, epilogue_.result, {each, column}) + offset, CacheLevel::kL1);
    }
  });
}

void EpilogueEmitter::StoreTile(const Tile& tile, Value row, Value column, Value rows,
                                Value columns) const {
  const Type type = tile[0][0].GetType();
  const auto place = [&](Value down, Value across, Value width) {
    return Place{row + down, column + across, type.lanes, Min(width - across, type.lanes)};
  };
  const bool is_short = epilogue_.steps.size() <= 4 && IsContiguous() &&
                        std::ranges::none_of(epilogue_.steps, [](const Step& step) {
                          return step.kind->activation > Activation::kRelu;
                        });
  const auto store_from_registers = [&](int64_t height, int64_t width) {
    for (int64_t down = 0; down < height; ++down) {
      for (int64_t across = 0; across < width; across += type.lanes) {
        StoreVector(tile[down][across / type.lanes],
                    place(Index(down), Index(across), Index(width)));
      }
    }
  };
  // One copy of the chain serves all the tile's vectors.
  const auto store_in_a_loop = [&] {
    const int64_t row_bytes = std::ssize(tile[0]) * type.Bytes();
    const Value buffer = LocalBuffer(std::ssize(tile) * row_bytes);
    SpillTile(tile, buffer);
    For(0, rows, 1, [&](Value down) {
      For(0, columns, type.lanes, [&](Value across) {
        StoreVector(Load(type, buffer + down * row_bytes + across * (type.bits / 8)),
                    place(down, across, columns));
      });
    });
  };
  if (!is_short) return store_in_a_loop();
  if (rows.Known() && columns.Known()) return store_from_registers(*rows.Known(), *columns.Known());
  const int64_t width = std::ssize(tile[0]) * type.lanes;
  If((rows == std::ssize(tile)) & (columns == width),
     [&] { store_from_registers(std::ssize(tile), width); }, store_in_a_loop, Odds::kLikely);
}

}  // namespace innertile
