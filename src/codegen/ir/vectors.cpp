#include "codegen/ir/vectors.h"

#include <algorithm>
#include <bit>

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

Value F32Bits(Value floats) { return Reinterpret(floats, kI32); }

// Moving exponent and mantissa into place and adjusting the exponent's bias serves normal numbers.
// A denormal is given the smallest normal exponent, and the leading one is subtracted again.
Value F16ToF32ByBits(Value halves) {
  constexpr int kExponent = 0x1f << 23;
  constexpr int kRebias = (127 - 15) << 23;
  const Value bits = UnsignedCast(halves, kI32);
  const Value magnitude = (bits & 0x7fff) << 13;
  const Value exponent = magnitude & kExponent;
  const Value normal =
      magnitude + Select(exponent == kExponent, Constant(bits.GetType(), 2 * kRebias), kRebias);
  const Value denormal = F32Bits(Reinterpret(normal + (1 << 23), kF32) - 0x1p-14);
  return Reinterpret(Select(exponent == 0, denormal, normal) | ((bits & 0x8000) << 16), kF32);
}

// LLVM 22 loses lanes when it moves a shuffle across vcvtph2ps, so each result is made opaque.
Value F16ToF32(const Machine& machine, Value halves) {
  const int lanes = std::min(halves.Lanes(), machine.portable ? 4 : machine.unit.bytes / 4);
  Values parts;
  for (int first = 0; first < halves.Lanes(); first += lanes) {
    parts.push_back(Opaque(SignedCast(Reinterpret(Slice(halves, first, lanes), kF16), kF32)));
  }
  return Concatenate(parts);
}

Value DropBitsToNearestEven(Value bits, int count) {
  return (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count;
}

Value F32ToF16ByBits(Value floats) {
  const Value magnitude = F32Bits(floats) & 0x7fffffff;
  const Value normal = Min(DropBitsToNearestEven(magnitude - ((127 - 15) << 23), 13), 0x7c00);
  // Adding one half leaves a denormal's ten bits, rounded, at the bottom of the mantissa.
  const Value denormal = F32Bits(Abs(floats) + 0.5) - std::bit_cast<int>(0.5F);
  const Value finite = Select(magnitude < std::bit_cast<int>(0x1p-14F), denormal, normal);
  const Value sign = (F32Bits(floats) >> 16) & 0x8000;
  return UnsignedCast(Select(magnitude <= 0x7f800000, finite, 0x7e00) | sign, kI16);
}

Value F32ToBf16(Value floats) {
  const Value bits = F32Bits(floats);
  const Value is_nan = (bits & 0x7fffffff) > 0x7f800000;
  return UnsignedCast(Select(is_nan, (bits >> 16) | 0x40, DropBitsToNearestEven(bits, 16)), kI16);
}

// An f16 with these bits has 1/256 of the value. Adding one to a NaN's carries into the exponent's
// top bit, which makes the f16 a NaN too.
Value F8AsF16(Value bytes) {
  const Value bits = SignedCast(bytes, kI16) << 7;
  return bits ^ ((bits + 0x80) & 0x4000);
}

Value ToF32(const Machine& machine, Value vector, Element from) {
  switch (from) {
    case Element::kF32:
      return vector;
    case Element::kF8:
      return ToF32(machine, F8AsF16(vector), Element::kF16) * 256;
    case Element::kBF16:
      return Reinterpret(UnsignedCast(vector, kI32) << 16, kF32);
    case Element::kF16:
      return machine.unit.converts_f16 ? F16ToF32(machine, vector) : F16ToF32ByBits(vector);
    default:
      return SignedCast(vector, kF32);
  }
}

bool CanMask(const Machine& machine, Type type) {
  const int smallest = machine.unit.smallest_masked_element;
  return smallest != 0 && type.bits / 8 >= smallest;
}

// A portable model masks lane by lane, which is too much code to repeat.
Value Masked(const Machine& machine, const std::string& verb, const Values& operands,
             const std::function<Value(const Values&)>& access) {
  if (!machine.portable) return access(operands);
  const Type type = operands[0].GetType();
  return CallHelper(verb + "_first_" + std::to_string(type.lanes) +
                        (type.kind == Kind::kFloat ? "f" : "i") + std::to_string(type.bits),
                    operands, access);
}

bool IsOneMove(Type type, int lanes) { return std::has_single_bit<unsigned>(lanes * type.bits); }

// Copies up to a whole vector, in one move for each bit of the size.
void CopyFirst(Type type, Value from, Value to, Value count) {
  const Value bytes = count * (type.bits / 8);
  for (int piece = type.Bytes(); piece >= type.bits / 8; piece /= 2) {
    If((bytes & piece) != 0, [&] {
      const Value offset = bytes & (-2 * piece);
      const Type moved = piece <= 8 ? Type{Kind::kInteger, 8 * piece} : kI8.Times(piece);
      Store(Load(moved, from + offset), to + offset);
    });
  }
}

Value LaneNumbers(Type scalar, int lanes) {
  return ConstantLanes(scalar, lanes, [](int lane) { return lane; });
}

}  // namespace

Type TypeOf(Element element) {
  const bool native_float = element == Element::kF32 || element == Element::kF64;
  return {native_float ? Kind::kFloat : Kind::kInteger, 8 * Bytes(element)};
}

Value Number(Type type, double number) {
  return type.kind == Kind::kFloat ? Constant(type, number)
                                   : Constant(type, static_cast<int64_t>(number));
}

Value Convert(const Machine& machine, Value vector, Element from, Element to) {
  if (from == to) return vector;
  if (!IsFloat(to)) {
    if (Bytes(from) == Bytes(to)) return vector ^ 0x80;
    return from == Element::kU8 ? UnsignedCast(vector, TypeOf(to)) : SignedCast(vector, TypeOf(to));
  }
  const Value floats = ToF32(machine, vector, from);
  if (to == Element::kF32) return floats;
  if (to == Element::kBF16) return F32ToBf16(floats);
  return machine.unit.converts_f16 ? Reinterpret(SignedCast(floats, kF16), kI16)
                                   : F32ToF16ByBits(floats);
}

Value MultiplyAdd(const Machine& machine, Value left, Operand right, Operand addend) {
  const bool fuses = machine.unit.has_fma && left.GetType().kind == Kind::kFloat;
  return fuses ? Fma(left, right, addend) : left * right + addend;
}

Value FirstLanes(Value count, int lanes) {
  return LaneNumbers(kI32, lanes) < Splat(SignedCast(count, kI32), lanes);
}

Value LoadFirst(const Machine& machine, Type type, Value address, Value count) {
  if (count.Known() == type.lanes) return Load(type, address);
  if (const auto known = static_cast<int>(count.Known().value_or(0)); IsOneMove(type, known)) {
    const Type part = type.Times(known);
    return Shuffle(Load(part, address), Constant(part, 0), type.lanes,
                   [&](int lane) { return std::min(lane, known); });
  }
  if (CanMask(machine, type)) {
    return Masked(machine, "load", {Constant(type, 0), address, count}, [&](const Values& in) {
      return MaskedLoad(type, in[1], FirstLanes(in[2], type.lanes));
    });
  }
  const Value staging = LocalBuffer(type.Bytes());
  StoreInPlace(Constant(type, 0), staging);
  CopyFirst(type, address, staging, count);
  return Load(type, staging);
}

void StoreFirst(const Machine& machine, Value vector, Value address, Value count) {
  const Type type = vector.GetType();
  if (const auto known = static_cast<int>(count.Known().value_or(0));
      IsOneMove(type, known) || (known > 0 && !machine.unit.MasksFreely())) {
    Store(known == type.lanes ? vector : Slice(vector, 0, known), address);
    return;
  }
  if (machine.unit.MasksFreely()) {
    Masked(machine, "store", {vector, address, count}, [&](const Values& in) {
      MaskedStore(in[0], in[1], FirstLanes(in[2], type.lanes));
      return in[0];
    });
    return;
  }
  const Value staging = LocalBuffer(type.Bytes());
  Store(vector, staging);
  CopyFirst(type, staging, address, count);
}

Value LoadUpTo(const Machine& machine, Type type, Value address, Value count) {
  return IfElse(
      count >= type.lanes, [&] { return Load(type, address); },
      [&] { return LoadFirst(machine, type, address, count); });
}

void StoreUpTo(const Machine& machine, Value vector, Value address, Value count) {
  If(
      count >= vector.Lanes(), [&] { Store(vector, address); },
      [&] { StoreFirst(machine, vector, address, count); }, Odds::kLikely);
}

Value LoadByRegister(const Machine& machine, Type type, Value address) {
  if (type.Bytes() <= machine.unit.bytes) return Load(type, address);
  const Type part = type.Times(machine.unit.bytes / type.Scalar().Bytes());
  Values parts;
  for (int offset = 0; offset < type.Bytes(); offset += part.Bytes()) {
    parts.push_back(LoadInPlace(part, address + offset));
  }
  return Concatenate(parts);
}

Value GatherFirst(Type type, Value address, Value stride, Value count) {
  const Value lane = Min(LaneNumbers(kI64, type.lanes), Splat(count - 1, type.lanes));
  return Select(FirstLanes(count, type.lanes),
                Gather(type.Scalar(), address, lane * Splat(stride, type.lanes)), 0);
}

Value Interleave(const Values& vectors) {
  // Pairs first, then pairs of pairs as wider lanes: each stage is a pair of unpack instructions.
  const Type scalar = vectors[0].GetType().Scalar();
  Values parts = vectors;
  for (size_t count = parts.size(); count > 1; count /= 2) {
    for (size_t i = 0; i < count / 2; ++i) {
      const Type type = parts[2 * i].GetType();
      const Value zipped = Shuffle(parts[2 * i], parts[2 * i + 1], 2 * type.lanes,
                                   [&](int lane) { return lane / 2 + lane % 2 * type.lanes; });
      parts[i] = Reinterpret(zipped, {Kind::kInteger, 2 * type.bits});
    }
  }
  return Reinterpret(parts[0], scalar);
}

Values TransposeWithin128Bits(Values vectors) {
  const int side = static_cast<int>(vectors.size());
  const int lanes = vectors[0].Lanes();
  for (int stage = 1; stage < side; stage *= 2) {
    Values zipped;
    for (int i = 0; i < side; ++i) {
      zipped.push_back(Shuffle(vectors[i / 2], vectors[i / 2 + side / 2], lanes, [&](int lane) {
        return lane / side * side + i % 2 * side / 2 + lane % side / 2 + lane % 2 * lanes;
      }));
    }
    vectors = zipped;
  }
  return vectors;
}

Value AcrossLanes(Value vector, Value (*combine)(Value, Operand)) {
  const int lanes = vector.Lanes();
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    vector = combine(vector, Shuffle(vector, lanes, [&](int lane) { return lane ^ distance; }));
  }
  return vector;
}

Value SumEach(const Values& vectors) {
  Values folded = vectors;
  for (Value& vector : folded) {
    while (vector.GetType().Bytes() > 16) {
      const int half = vector.Lanes() / 2;
      vector = Slice(vector, 0, half) + Slice(vector, half, half);
    }
  }
  Value all = Concatenate(folded);
  while (all.Lanes() > static_cast<int>(vectors.size())) {
    const int half = all.Lanes() / 2;
    all = Shuffle(all, half, [](int lane) { return 2 * lane; }) +
          Shuffle(all, half, [](int lane) { return 2 * lane + 1; });
  }
  return all;
}

}  // namespace innertile
