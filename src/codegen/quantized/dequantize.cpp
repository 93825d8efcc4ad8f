#include "codegen/quantized/dequantize.h"

#include <algorithm>
#include <vector>

#include "codegen/epilogue/store.h"
#include "codegen/quantized/block_decoder.h"
#include "codegen/tile/accumulate.h"
#include "codegen/tile/tile_loop.h"
#include "model/arithmetic.h"
#include "model/kernel_abi.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

// Codes are decoded in runs of this many. In every format, such a run has them at one height of
// their bytes, or has a single bit for each.
constexpr int kRunValues = 16;

// The codes of the run from item `first` on, one in each lane of type `scalar`.
Value LoadCodes(const Field& codes, Value block, int first, Type scalar) {
  Value all = Constant(scalar.Times(kRunValues), 0);
  int low_bits = 0;
  for (const Segment& segment : codes.segments) {
    if (segment.bits == 0) break;
    const auto position = [&](int lane) { return codes.BitsOf(first + lane)[low_bits]; };
    const int first_byte = position(0) / 8;
    const int bytes = position(kRunValues - 1) / 8 - first_byte + 1;
    const Value spread =
        UnsignedCast(Shuffle(Load(kI8.Times(bytes), block + first_byte), kRunValues,
                             [&](int lane) { return position(lane) / 8 - first_byte; }),
                     scalar);
    if (segment.bits == 1) {
      const Value bit =
          ConstantLanes(scalar, kRunValues, [&](int lane) { return 1 << position(lane) % 8; });
      all = Select((spread & bit) != 0, all | (1 << low_bits), all);
    } else {
      all = all | (((spread >> position(0) % 8) & ((1 << segment.bits) - 1)) << low_bits);
    }
    low_bits += segment.bits;
  }
  return all;
}

Value LoadLevels(const Machine& machine, const BlockFormat& format, Value block, int first) {
  if (format.code_coding.is_signed) {
    return SignedCast(LoadCodes(format.codes, block, first, kI8), kI32);
  }
  if (format.levels.empty())
    return LoadCodes(format.codes, block, first, kI32) + format.code_coding.offset;
  const Value codes = Shuffle(LoadCodes(format.codes, block, first, kI8), machine.unit.bytes,
                              [](int lane) { return lane < kRunValues ? lane : -1; });
  return SignedCast(Slice(LookUpLevels(machine, format, codes, 0), 0, kRunValues), kI32);
}

// Loads a scale or a minimum into the narrowest vector, where decoding costs least.
Value BitsOf(const Field& field, Value block) {
  const Value bits = Load({Kind::kInteger, field.Bits()}, block + field.segments[0].first_bit / 8);
  return UnsignedCast(Splat(bits, 4), kI32);
}

// Gives some whole runs of a block as vectors of f32.
Values Dequantize(const Machine& machine, const BlockFormat& format, Value block, Range values) {
  const int lanes = machine.unit.bytes / 4;
  const auto in_each_lane = [&](Value floats) { return Splat(Lane(floats, 0), lanes); };
  const Value scale = in_each_lane(DecodeScale(machine, format, BitsOf(format.scale, block)));
  Value addend;
  if (format.minimum.Exists())
    addend = in_each_lane(HalfFloat(machine, BitsOf(format.minimum, block)));
  // The product is exact, so it is the same whether or not it is fused.
  const auto scaled = [&](Value levels) {
    const Value floats = SignedCast(levels, kF32);
    return addend.Exists() ? MultiplyAdd(machine, floats, scale, addend) : floats * scale;
  };
  // Where one register holds a value for every code, it is cheaper to scale those and pick.
  Value table;
  if (!machine.portable && !machine.unit.f32_lookup.empty() && 1 << format.codes.Bits() == lanes) {
    table = scaled(ConstantLanes(kI32, lanes, [&](int code) {
      return format.levels.empty() ? code + format.code_coding.offset : format.levels[code];
    }));
  }
  Values vectors;
  for (auto first = static_cast<int>(values.begin); first < values.end; first += kRunValues) {
    if (table.Exists()) {
      vectors.push_back(
          CallLlvmIntrinsic(machine.unit.f32_lookup, table.GetType(),
                            Values{table, LoadCodes(format.codes, block, first, kI32)}));
      continue;
    }
    const Value run = LoadLevels(machine, format, block, first);
    for (int lane = 0; lane < kRunValues; lane += lanes)
      vectors.push_back(scaled(Slice(run, lane, lanes)));
  }
  return vectors;
}

// Sums some of a tile's columns through all the depth.
Tile MultiplyColumns(const Machine& machine, const DequantizingMultiplyKey& key, Value args,
                     Value rhs, Range columns) {
  const Intrinsic& intrinsic = *key.intrinsic;
  const BlockFormat& format = *key.format;
  const Type type = AccumulatorType(intrinsic);
  const Accumulators sums =
      MakeAccumulators(key.rows, static_cast<int>(columns.Size()) / type.lanes,
                       [&](int) { return Constant(type, 0); });
  const Streams lhs(INNERTILE_ARGUMENT(kPointer, lhs), INNERTILE_ARGUMENT(kI64, lhs_row_stride),
                    key.rows);
  const Value step_stride = INNERTILE_ARGUMENT(kI64, rhs_step_stride);
  const Variable step(rhs);
  const auto take_step = [&] {
    Values left;
    for (int row = 0; row < key.rows; ++row) left.push_back(Broadcast(type, lhs.At(row, 0)));
    size_t vector = 0;
    for (int64_t column = columns.begin; column < columns.end; column += format.values) {
      const Range values = RangeFrom(column % format.values, columns.end - column, format.values);
      for (const Value right :
           Dequantize(machine, format, *step + column / format.values * format.bytes, values)) {
        for (int row = 0; row < key.rows; ++row) {
          sums[row][vector].Set(
              Accumulate(machine, intrinsic, *sums[row][vector], left[row], right));
        }
        ++vector;
      }
    }
    lhs.Advance(4);
    step.Add(step_stride);
  };
  const Prefetcher prefetcher(INNERTILE_ADDRESS(args, MultiplyArgs, prefetch));
  const Value depth = INNERTILE_ARGUMENT(kI64, depth);
  For(0, depth, kStepsPerTurn, [&](Value done) {
    // The block that is fetched may be of a wider type than the one that is read.
    prefetcher.Step(kStepsPerTurn * static_cast<int>(columns.Size()) * Bytes(Element::kF16));
    Repeat(Min(depth - done, kStepsPerTurn), take_step);
  });
  prefetcher.Save();
  return ValuesOf(sums);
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
      const Value to = packed + step * step_stride + place_of(column);
      for (int64_t first = 0;
           const Value floats : Dequantize(machine, format, *block, {0, format.values})) {
        Store(floats, to + place_of(Index(first)));
        first += layout.lanes;
      }
      block.Add(format.bytes);
    });
  });
}

void EmitDequantizingMultiply(const Machine& machine, const DequantizingMultiplyKey& key,
                              Value args) {
  const int width = key.vectors * key.intrinsic->lanes;
  const int pass_width = RhsLayout(*key.intrinsic, Element::kF32).Width();
  const auto compute = [&](Value rhs, Value /*columns*/) {
    Tile tile(key.rows);
    for (int first = 0; first < width; first += pass_width) {
      const Tile part =
          MultiplyColumns(machine, key, args, rhs, RangeFrom(first, pass_width, width));
      for (int row = 0; row < key.rows; ++row)
        tile[row].insert(tile[row].end(), part[row].begin(), part[row].end());
    }
    return tile;
  };
  SweepColumns(args, width, 1, compute,
               CatalogueStore(machine, INNERTILE_ADDRESS(args, MultiplyArgs, store), Element::kF32,
                              key.rows, width));
}

}  // namespace innertile
