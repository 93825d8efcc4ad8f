#include "codegen/dequantize.h"

#include <algorithm>
#include <vector>

#include "codegen/block_decoder.h"
#include "model/arithmetic.h"
#include "model/kernel_abi.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

// Codes are decoded so many at a time. In every format, such a run has them at one height of their
// bytes, or has a single bit for each.
constexpr int kRunValues = 16;

// The codes of the run from item `first` on, one in each lane of type `scalar`.
Value LoadCodes(const Field& codes, Value block, int first, Type scalar) {
  Value all = Constant(scalar.Times(kRunValues), 0);
  int low_bits = 0;
  for (const Piece& piece : codes.pieces) {
    if (piece.bits == 0) break;
    const auto position = [&](int lane) { return codes.BitsOf(first + lane)[low_bits]; };
    const int first_byte = position(0) / 8;
    const int bytes = position(kRunValues - 1) / 8 - first_byte + 1;
    const Value spread =
        UnsignedCast(Shuffle(Load(kI8.Times(bytes), block + first_byte), kRunValues,
                             [&](int lane) { return position(lane) / 8 - first_byte; }),
                     scalar);
    if (piece.bits == 1) {
      const Value bit =
          ConstantLanes(scalar, kRunValues, [&](int lane) { return 1 << position(lane) % 8; });
      all = Select((spread & bit) != 0, all | (1 << low_bits), all);
    } else {
      all = all | (((spread >> position(0) % 8) & ((1 << piece.bits) - 1)) << low_bits);
    }
    low_bits += piece.bits;
  }
  return all;
}

// Whole numbers, which lack the coding's offset.
Value LoadLevels(const Machine& machine, const BlockFormat& format, Value block, int first) {
  if (format.code_coding.is_signed) {
    return SignedCast(LoadCodes(format.codes, block, first, kI8), kI32);
  }
  if (format.levels.empty()) return LoadCodes(format.codes, block, first, kI32);
  const Value codes = Shuffle(LoadCodes(format.codes, block, first, kI8), machine.unit.bytes,
                              [](int lane) { return lane < kRunValues ? lane : -1; });
  return SignedCast(Slice(LookUpLevels(machine, format, codes, 0), 0, kRunValues), kI32);
}

Value InEachLane(const Field& field, Value block, int lanes) {
  return Splat(Load({Kind::kInteger, field.Bits()}, block + field.pieces[0].first_bit / 8), lanes);
}

}  // namespace

void EmitDequantize(const Machine& machine, const DequantizeKey& key, Value args) {
  const BlockFormat& format = *key.format;
  const PanelLayout layout =
      RhsLayout(*FastestFlatIntrinsic(key.needs, Element::kF32, Element::kF32), Element::kF32);
  const Value source = INNERTILE_FIELD(kPointer, args, RelayoutArgs, source);
  const Value source_stride = INNERTILE_FIELD(kI64, args, RelayoutArgs, source_depth_stride);
  const Value packed = INNERTILE_FIELD(kPointer, args, RelayoutArgs, packed);
  const Value step_stride = INNERTILE_FIELD(kI64, args, RelayoutArgs, step_stride);
  const Value panel_stride = INNERTILE_FIELD(kI64, args, RelayoutArgs, panel_stride);
  const Value width = INNERTILE_FIELD(kI64, args, RelayoutArgs, width);
  const auto place_of = [&](Value column) {
    return (column >> Log2(layout.Width())) * panel_stride + (column & (layout.Width() - 1)) * 4;
  };
  For(0, INNERTILE_FIELD(kI64, args, RelayoutArgs, depth), 1, [&](Value step) {
    const Variable block(source + step * source_stride);
    For(0, width, format.values, [&](Value column) {
      const Value scale = DecodeScale(
          machine, format, UnsignedCast(InEachLane(format.scale, *block, layout.lanes), kI32));
      Value addend;
      if (format.minimum.Exists()) {
        addend = Convert(machine, InEachLane(format.minimum, *block, layout.lanes), Element::kF16,
                         Element::kF32);
      } else if (format.code_coding.offset != 0) {
        addend = scale * format.code_coding.offset;
      }
      Values levels;
      for (int first = 0; first < format.values; first += kRunValues) {
        const Value run = LoadLevels(machine, format, *block, first);
        for (int lane = 0; lane < kRunValues; lane += layout.lanes)
          levels.push_back(Slice(run, lane, layout.lanes));
      }
      const Value to = packed + step * step_stride + place_of(column);
      for (int64_t first = 0; const Value level : levels) {
        // The product is exact, so it is the same whether or not it is fused.
        const Value floats = SignedCast(level, kF32);
        Store(addend.Exists() ? MultiplyAdd(machine, floats, scale, addend) : floats * scale,
              to + place_of(Index(first)));
        first += layout.lanes;
      }
      block.Add(format.bytes);
    });
  });
}

}  // namespace innertile
