#include "codegen/quantized/block_decoder.h"

#include <string>
#include <utility>

#include "codegen/tile/accumulate.h"
#include "model/arithmetic.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

constexpr int kLevels = 16;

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
      bits_(std::move(bits)) {
  if (format.trits.Exists())
    fractions_ = LocalBuffer(int64_t{format.codes.Items()} * vectors * scheme.Lanes());
  if (format.code_book.empty()) return;
  code_book_.emplace(machine, scheme, format, vectors, [this](int vector, int first, int count) {
    return Extract(vector, format_.codes, first, count);
  });
}

Value BlockDecoder::Extract(int vector, const Field& field, int first_item, int count, int shift) {
  WordBits wanted;
  wanted.fill(kNoBit);
  for (int item = 0; item < count; ++item) {
    int position = item * 32 / count + shift;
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
  if (format_.has_e4m3_sub_scales) {
    // As an f16, these seven bits have 1/256 of their value.
    const Value bits = Extract(vector, format_.sub_scales, group);
    return HalfFloat(machine_, Select(bits == 0x7f, Constant(bits.GetType(), 0), bits & 0x7f)
                                   << 7) *
           (256.0 * format_.scale_factor);
  }
  const Coding& coding = format_.sub_scale_coding;
  Value number = format_.sub_scales.Exists() ? Extract(vector, format_.sub_scales, group)
                                             : Constant(kI32.Times(scheme_.Lanes()), 1);
  if (coding.is_signed) {
    const int spare = 32 - format_.sub_scales.Bits();
    number = ShiftRightSigned(number << spare, spare);
  }
  number = number * coding.multiplier + coding.offset;
  if (!scheme_.SubScalesInIntegers()) return SignedCast(number, kF32);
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

// Gives the signs of eight weights, each at the top of the four bits of its weight's digit.
Value BlockDecoder::SignsOfEight(int vector, int eight) {
  constexpr int64_t kTops = 0x88888888;
  Value& signs = carried_[vector].signs;
  if (format_.signs.Exists()) {
    if (eight % 4 == 0) signs = Signs(vector, 8 * eight);
    return (signs << (3 - eight % 4)) & kTops;
  }
  const int eights = format_.values / 8 / format_.shared_signs.Items();
  if (eight % eights == 0)
    signs = ShiftRightSigned(Extract(vector, format_.shared_signs, eight / eights, 1, 31), 31);
  return signs & kTops;
}

// A byte's first digit is the third that it lies in, and tripling it, as it wraps, drops that
// digit. Bytes are kept 128 less, since only signed ones compare on every target.
Value BlockDecoder::Trits(int vector, int step) {
  const int place = format_.trits.BitsOf(step * kStepValues)[0];
  const Type type = kI8.Times(scheme_.VectorBytes());
  const Value kept = fractions_ + (place / 32 * vectors_ + vector) * type.Bytes();
  const Value bytes =
      place % 8 == 0
          ? Reinterpret(Extract(vector, format_.codes, place / 8, kStepValues), kI8) ^ 0x80
          : LoadInPlace(type, kept);
  StoreInPlace(Pin(machine_, bytes + bytes) + bytes, kept);
  return UnsignedCast(bytes >= 86 - 128, kI8) + UnsignedCast(bytes >= 171 - 128, kI8);
}

Value BlockDecoder::StepBytes(int vector, int step) {
  const int zero_point = ZeroPoint(*scheme_.intrinsic, format_);
  if (format_.trits.Exists()) return Trits(vector, step);
  if (!code_book_) {
    const Value codes = Extract(vector, format_.codes, step * kStepValues, kStepValues,
                                Log2(format_.code_coding.multiplier));
    if (!format_.levels.empty()) return LookUpLevels(machine_, format_, codes, zero_point);
    return format_.code_coding.is_signed ? codes ^ (int64_t{0x01010101} * zero_point) : codes;
  }
  Value& digits = carried_[vector].digits;
  if (step == 0 && vector == 0) code_book_->StartSlice(GetSizes().slice_values);
  if (step % 2 == 0) {
    const Value signs = SignsOfEight(vector, step / 2);
    digits = code_book_->Digits(vector, step / 2) | signs;
  }
  return LookUpLevels(machine_, format_, (digits >> (step % 2 * 4)) & 0x0f0f0f0f, zero_point);
}

Value BlockDecoder::Part(int vector, int part) {
  if (scheme_.PartsPerStep() == 1) return StepBytes(vector, part);
  Value& bytes = carried_[vector].bytes;
  if (part % 2 == 1) return bytes >> 8;
  bytes = Reinterpret(StepBytes(vector, part / 2), kI16);
  return bytes & 0xff;
}

}  // namespace innertile
