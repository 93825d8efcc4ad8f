#include "codegen/block_decoder.h"

#include <string>
#include <utility>
#include <vector>

#include "codegen/accumulate.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

constexpr int kLevels = 16;

// A code book's entry, with its first step's digits in the low halves of the four bytes and its
// second step's in the high halves.
uint32_t SpreadDigits(uint32_t entry) {
  uint32_t spread = 0;
  for (int digit = 0; digit < 8; ++digit) {
    spread |= (entry >> (4 * digit) & 0xf) << (digit % 4 * 8 + digit / 4 * 4);
  }
  return spread;
}

// Gather instructions are microcode on AMD and on patched Intel cores, so each entry is loaded.
Value LookUpWords(const Machine& machine, Value table, Value indices, int count) {
  Values quarters;
  for (int first = 0; first < count; first += 4) {
    Values entries;
    for (int i = first; i < first + 4; ++i) {
      entries.push_back(
          Load(kI32, table + UnsignedCast(LoadInPlace(kI32, indices + 4 * i), kI64) * 4));
    }
    quarters.push_back(Pin(machine, FromLanes(entries)));
  }
  return Concatenate(quarters);
}

}  // namespace

Value HalfFloat(const Machine& machine, Value bits) {
  return Convert(machine, UnsignedCast(bits, kI16), Element::kF16, Element::kF32);
}

Value DecodeScale(const Machine& machine, const BlockFormat& format, Value bits) {
  if (format.scale_type == ScaleType::kPowerOfTwo) {
    // 2^-128 and 2^-127 are denormal, so their one bit is in the mantissa.
    return Reinterpret(Select(bits < 2, (bits + 1) << 21, (bits - 1) << 23), kF32);
  }
  return HalfFloat(machine, bits) * static_cast<double>(format.scale_factor);
}

Value LookUpLevels(const Machine& machine, const BlockFormat& format, Value codes, int zero_point) {
  const Value bytes = Reinterpret(codes, kI8);
  const auto level = [&](int code) { return format.levels[code % kLevels] + zero_point; };
  if (!machine.portable && !machine.unit.byte_lookup.empty()) {
    return CallLlvmIntrinsic(machine.unit.byte_lookup, bytes.GetType(),
                             Values{ConstantLanes(kI8, bytes.Lanes(), level), bytes});
  }
  const std::string name = "levels_" + std::string(format.name) + "_" +
                           std::to_string(bytes.Lanes()) + "_" + std::to_string(zero_point);
  return CallHelper(name, {bytes}, [&](const Values& in) {
    Value found = Constant(bytes.GetType(), 0);
    for (int code = 0; code < kLevels; ++code) {
      found = found | Select(in[0] == code, Constant(bytes.GetType(), level(code)), 0);
    }
    return found;
  });
}

BlockDecoder::BlockDecoder(const Machine& machine, const BlockScheme& scheme,
                           const BlockFormat& format, int vectors, std::unique_ptr<BlockBits> bits)
    : machine_(machine),
      scheme_(scheme),
      format_(format),
      vectors_(vectors),
      bits_(std::move(bits)) {}

Value BlockDecoder::Extract(int vector, const Field& field, int first_item, int count) {
  WordBits wanted;
  wanted.fill(kNoBit);
  for (int item = 0; item < count; ++item) {
    int position = item * 32 / count;
    for (const int bit : field.BitsOf(first_item + item)) wanted[position++] = bit;
  }
  return bits_->Gather(vector, wanted);
}

Value BlockDecoder::Scale(int vector) {
  return DecodeScale(machine_, format_, Extract(vector, format_.scale, 0));
}

Value BlockDecoder::Minimum(int vector) {
  return HalfFloat(machine_, Extract(vector, format_.minimum, 0)) *
         (format_.sub_minimums.Exists() ? -1 : 1);
}

Value BlockDecoder::SubMinimumPair(int vector, int pair) {
  const Value pairs = Extract(vector, format_.sub_minimums, 2 * pair, 2);
  if (scheme_.PairIntrinsic().k == 2) return pairs;
  const int lanes = pairs.Lanes();
  return Reinterpret(Shuffle(Reinterpret(pairs, kI16), 2 * lanes,
                             [&](int lane) { return lane % lanes * 2 + lane / lanes; }),
                     kI32);
}

Value BlockDecoder::SubScale(int vector, int group) {
  const Coding& coding = format_.sub_scale_coding;
  Value number = Extract(vector, format_.sub_scales, group);
  if (coding.is_signed) {
    const int spare = 32 - format_.sub_scales.Bits();
    number = ShiftRightSigned(number << spare, spare);
  }
  number = number * coding.multiplier + coding.offset;
  if (scheme_.intrinsic->acc != Element::kI16) return SignedCast(number, kF32);
  const Value halves = Reinterpret(number, kI16);
  return Shuffle(halves, halves.Lanes(), [](int lane) { return lane & ~1; });
}

Value BlockDecoder::Signs(int vector, int first_weight) {
  WordBits wanted;
  for (int weight = 0; weight < 32; ++weight) {
    wanted[SignPosition(weight)] = SignBit(format_, first_weight + weight);
  }
  const Value stored = bits_->Gather(vector, wanted);
  if (format_.signs.Bits() == 8) return stored;
  // Each eight's signs are four bits apart, and the missing ones belong in the top four.
  Value parity = stored;
  for (const int distance : {4, 8, 16}) parity = parity ^ (parity << distance);
  return stored | (parity & int64_t{0xf0000000});
}

int BlockDecoder::CodeOffset(int vector, int code) const {
  return (code * vectors_ + vector) * scheme_.VectorBytes();
}

// All at once: a store that queued behind the look-ups before it would hold up those after it.
void BlockDecoder::StoreCodes() {
  const int count = format_.codes.Items() * GetSizes().slice_values / format_.values;
  codes_ = LocalBuffer(CodeOffset(0, count));
  for (int code = 0; code < count; ++code) {
    for (int vector = 0; vector < vectors_; ++vector) {
      StoreInPlace(Extract(vector, format_.codes, code), codes_ + CodeOffset(vector, code));
    }
  }
}

Value BlockDecoder::CodeBookDigits(int vector, int step) const {
  std::vector<uint32_t> entries;
  entries.reserve(format_.code_book.size());
  for (const uint32_t entry : format_.code_book) entries.push_back(SpreadDigits(entry));
  const Value table =
      ConstantBytes("code_book_" + std::string(format_.name), std::as_bytes(std::span(entries)));
  const auto look_up = [&](int code) {
    return LookUpWords(machine_, table, codes_ + CodeOffset(vector, code), scheme_.Lanes());
  };
  const bool one_step_each = format_.values / format_.codes.Items() == kStepValues;
  return one_step_each ? look_up(step) | (look_up(step + 1) << 4) : look_up(step / 2);
}

Value BlockDecoder::StepBytes(int vector, int step) {
  const int zero_point = ZeroPoint(*scheme_.intrinsic, format_);
  if (format_.code_book.empty()) {
    const Value codes = Extract(vector, format_.codes, step * kStepValues, kStepValues);
    if (!format_.levels.empty()) return LookUpLevels(machine_, format_, codes, zero_point);
    return format_.code_coding.is_signed ? codes ^ (int64_t{0x01010101} * zero_point) : codes;
  }
  Carried& carried = carried_[vector];
  if (step == 0 && vector == 0) StoreCodes();
  if (step % 8 == 0) carried.signs = Signs(vector, step * kStepValues);
  if (step % 2 == 0) {
    const Value signs = (carried.signs << (3 - step % 8 / 2)) & int64_t{0x88888888};
    carried.digits = CodeBookDigits(vector, step) | signs;
  }
  return LookUpLevels(machine_, format_, (carried.digits >> (step % 2 * 4)) & 0x0f0f0f0f,
                      zero_point);
}

Value BlockDecoder::Part(int vector, int part) {
  if (scheme_.Parts() == 1) return StepBytes(vector, part);
  Value& bytes = carried_[vector].bytes;
  if (part % 2 == 1) return bytes >> 8;
  bytes = Reinterpret(StepBytes(vector, part / 2), kI16);
  return bytes & 0xff;
}

}  // namespace innertile
