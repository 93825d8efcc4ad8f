#include "model/block_scheme.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "model/arithmetic.h"

namespace innertile {
namespace {

constexpr int kLargestActivation = 127;
constexpr int kLargestI16 = std::numeric_limits<int16_t>::max();

// The longest run that the row sums exactly, or 0 if it cannot serve at all.
int LongestRun(const Intrinsic& row, const BlockFormat& format) {
  const bool takes_bytes = row.lhs == Element::kI8 && Bytes(row.rhs) == 1;
  const bool takes_pairs = Multiplies(row, Element::kI16, Element::kI16) && row.k == 2;
  if (!row.IsFlat() || !(takes_bytes || takes_pairs)) return 0;
  // No activation is -128, so a pair of products never wraps.
  int run = format.Group();
  if (row.model != Model::kSaturatePairs) return run;
  const int largest_byte = format.HighestLevel() + ZeroPoint(row, format);
  if (2 * largest_byte * kLargestActivation > kLargestI16) return 0;
  // Sums may wrap on the way. What counts is the end, where the zero point has cancelled.
  const int largest_level = std::max(-format.LowestLevel(), format.HighestLevel());
  while (run / 2 * largest_level * kLargestActivation > kLargestI16) run /= 2;
  return run;
}

bool CanFoldSubScales(const BlockScheme& scheme, const BlockFormat& format) {
  if (!scheme.HasSubScales() || scheme.has_float_sub_scales || scheme.PartsPerStep() != 1 ||
      scheme.intrinsic->acc != Element::kI32 || (scheme.has_zero && !scheme.ExpandsToLevels())) {
    return false;
  }
  const Coding& coding = format.sub_scale_coding;
  const int count = 1 << format.sub_scales.Bits();
  const int lowest_bits = coding.is_signed ? -count / 2 : 0;
  const auto [least, most] = scheme.ExpandsToLevels() ? std::pair(-127, 128) : std::pair(0, 255);
  for (const int bits : {lowest_bits, lowest_bits + count - 1}) {
    const int factor = format.sub_scales.Exists() ? coding.multiplier * bits + coding.offset : 1;
    for (const int level : {format.LowestLevel(), format.HighestLevel()}) {
      if (level * factor < least || level * factor > most) return false;
    }
  }
  return true;
}

int FieldBits(const Field& field) { return field.Items() * field.Bits(); }

}  // namespace

int ZeroPoint(const Intrinsic& intrinsic, const BlockFormat& format) {
  const bool decodes_to_levels = format.code_coding.is_signed || !format.levels.empty();
  return intrinsic.rhs == Element::kI8 && decodes_to_levels ? 0 : -format.LowestLevel();
}

BlockScheme ChooseScheme(Features features, const BlockFormat& format) {
  BlockScheme best = {.block = format.values,
                      .group = format.Group(),
                      .has_scale = format.scale.Exists(),
                      .minimums = Minimums::kNone,
                      .has_float_sub_scales = format.has_e4m3_sub_scales,
                      // Gathers are microcode on AMD, and on the Intel cores before these.
                      .gathers = Has(features, kAmx) && !format.code_book.empty()};
  if (format.minimum.Exists()) {
    best.minimums = format.sub_minimums.Exists() ? Minimums::kPerGroup : Minimums::kPerBlock;
  }
  for (const Intrinsic& row : Intrinsics()) {
    const int run = Has(features, row.needs) ? LongestRun(row, format) : 0;
    if (run > 0 && (best.intrinsic == nullptr || Rate(row) >= Rate(*best.intrinsic))) {
      best.intrinsic = &row;
      best.run = run;
      best.has_zero = ZeroPoint(row, format) != 0;
    }
  }
  const Intrinsic* tallest = FastestIntrinsic(features, Element::kI8, Element::kI8);
  best.expanded_intrinsic = tallest->Rows() > 1 ? tallest : best.intrinsic;
  best.folds_sub_scales = CanFoldSubScales(best, format);
  return best;
}

PackedBlock PackedBlockOf(const BlockFormat& format) {
  const int header_bits =
      FieldBits(format.scale) + FieldBits(format.minimum) + FieldBits(format.sub_minimums);
  const int body_bits = FieldBits(format.codes) + FieldBits(format.signs) +
                        FieldBits(format.shared_signs) + FieldBits(format.sub_scales);
  // Short slices make small kernels, but each is padded to a whole byte.
  // Trits fill their bytes unevenly, so no two parts of their block are alike.
  for (int slice_values = format.trits.Exists() ? format.values : 32;; slice_values *= 2) {
    const int slices = format.values / slice_values;
    PackedBlock packed = {.header_bytes = static_cast<int>(CeilDiv(header_bits, 8)),
                          .slice_values = slice_values,
                          .slice_bytes = static_cast<int>(CeilDiv(body_bits / slices, 8))};
    packed.bytes = packed.header_bytes + slices * packed.slice_bytes;
    // Padding may add 2% to the size of the weights.
    if (100 * packed.bytes <= 102 * format.bytes) return packed;
  }
}

}  // namespace innertile
