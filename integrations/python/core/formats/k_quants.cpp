#include "python/core/formats/k_quants.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <tuple>

#include "python/core/formats/half.h"

namespace innertile::python {
namespace {

constexpr int kBlockValues = 256;

struct Format {
  int groups;
  int lowest_level;
  int highest_level;
  int lowest_scale;
  int highest_scale;
  bool has_minimums;
};
constexpr Format kQ4K = {8, 0, 15, 0, 63, true};
constexpr Format kQ5K = {8, 0, 31, 0, 63, true};
constexpr Format kQ6K = {16, -32, 31, -127, 127, false};

Half NextTowardZero(Half magnitude) {
  return {static_cast<uint16_t>(std::max(magnitude.bits - 1, 0))};
}

float Inverse(float x) { return std::abs(x) > 1e-30F ? 1 / x : 0; }

// The nearest whole number from `lowest` to `highest`, in a form that SSE2 has vectors for.
float Nearest(float x, float lowest, float highest) {
  const float above_lowest = std::min(std::max(x, lowest), highest) - lowest;
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative, and ties do not matter
  return static_cast<float>(static_cast<int32_t>(above_lowest + 0.5F)) + lowest;
}

// One block's search. Every inner loop runs across the groups, so it compiles to vectors.
template <Format kFormat>
class Search {
 public:
  explicit Search(const float* values) {
    for (int i = 0; i < kBlockValues; ++i) values_[i % kGroupValues][i / kGroupValues] = values[i];
    ChooseIntegers(FitFreely());
    NudgeHalves();
  }

  Half scale() const { return scale_; }
  Half minimum() const { return minimum_; }
  int group_scale(int group) const { return static_cast<int>(integers_.step[group]); }
  int group_minimum(int group) const { return static_cast<int>(integers_.minimum[group]); }

  // Counted from the lowest level, as all three formats store them.
  std::array<uint8_t, kBlockValues> Codes() const {
    const Grids grids = Scaled(integers_);
    std::array<uint8_t, kBlockValues> codes;
    for (int g = 0; g < kGroups; ++g) {
      const float inverse = Inverse(grids.step[g]);
      for (int i = 0; i < kGroupValues; ++i) {
        const float level = Level(values_[i][g], inverse, grids.minimum[g]);
        codes[g * kGroupValues + i] = static_cast<uint8_t>(level - kFormat.lowest_level);
      }
    }
    return codes;
  }

 private:
  static constexpr int kGroups = kFormat.groups;
  static constexpr int kGroupValues = kBlockValues / kGroups;
  using PerGroup = std::array<float, kGroups>;

  // What each group can represent: step * level - minimum.
  struct Grids {
    PerGroup step = {};
    PerGroup minimum = {};
  };

  // The best grid that each group has been offered.
  struct Best {
    Best() { error.fill(INFINITY); }
    void Offer(const Grids& offered, const PerGroup& offered_error) {
      for (int g = 0; g < kGroups; ++g) {
        const bool is_better = offered_error[g] < error[g];
        error[g] = is_better ? offered_error[g] : error[g];
        grids.step[g] = is_better ? offered.step[g] : grids.step[g];
        grids.minimum[g] = is_better ? offered.minimum[g] : grids.minimum[g];
      }
    }
    Grids grids;
    PerGroup error;
  };

  static float Level(float value, float inverse_step, float minimum) {
    return Nearest((value + minimum) * inverse_step, kFormat.lowest_level, kFormat.highest_level);
  }

  // Calls visit(group, value, level) for each value, with its nearest level.
  template <typename Visit>
  void ForEachLevel(const Grids& grids, const Visit& visit) const {
    PerGroup inverse;
    std::ranges::transform(grids.step, inverse.begin(), Inverse);
    for (const PerGroup& values : values_) {
#pragma clang loop unroll(disable) vectorize(enable)
      for (int g = 0; g < kGroups; ++g) {
        visit(g, values[g], Level(values[g], inverse[g], grids.minimum[g]));
      }
    }
  }

  PerGroup Error(const Grids& grids) const {
    PerGroup error = {};
    ForEachLevel(grids, [&](int g, float value, float level) {
      const float miss = grids.step[g] * level - grids.minimum[g] - value;
      error[g] += miss * miss;
    });
    return error;
  }

  // Keeps the levels that `grids` gives, and fits a line to them by least squares.
  Grids Refit(const Grids& grids) const {
    PerGroup levels = {}, squares = {}, products = {}, values = {};
    ForEachLevel(grids, [&](int g, float value, float level) {
      levels[g] += level;
      squares[g] += level * level;
      products[g] += level * value;
      values[g] += value;
    });
    Grids fitted;
    for (int g = 0; g < kGroups; ++g) {
      const float spread = kGroupValues * squares[g] - levels[g] * levels[g];
      const float step = (kGroupValues * products[g] - levels[g] * values[g]) * Inverse(spread);
      const float minimum = (step * levels[g] - values[g]) / kGroupValues;
      // A minimum cannot be negative, and the best line without one passes through zero.
      const bool keeps_minimum = kFormat.has_minimums && minimum > 0;
      fitted.step[g] = keeps_minimum ? step : products[g] * Inverse(squares[g]);
      fitted.minimum[g] = keeps_minimum ? minimum : 0;
    }
    return fitted;
  }

  // The best grids if scales were floats. The error has many local minima, so the fit starts from
  // several grids, which overshoot each group's extremes or stop short of them by some levels.
  Grids FitFreely() const {
    PerGroup least = {};  // a grid cannot start above zero
    PerGroup most = values_[0];
    for (const PerGroup& values : values_) {
      for (int g = 0; g < kGroups; ++g) {
        least[g] = std::min(least[g], values[g]);
        most[g] = std::max(most[g], values[g]);
      }
    }
    Best best;
    for (const float shift : {0.0F, -0.3F, 0.3F, -0.6F, 0.6F, -1.0F, 1.0F, -2.0F}) {
      Grids start;
      for (int g = 0; g < kGroups; ++g) {
        if constexpr (kFormat.has_minimums) {
          start.step[g] = (most[g] - least[g]) / (kFormat.highest_level + shift);
          // Whole shifts keep both extremes on the grid, which suits values that were rounded
          // before.
          const float below = shift == std::trunc(shift) ? 0 : shift / 2;
          start.minimum[g] = std::max(0.0F, -least[g] - start.step[g] * below);
        } else {
          // The negative side has one more level, so the largest magnitude goes there.
          const float extreme = most[g] > -least[g] ? most[g] : least[g];
          start.step[g] = extreme / (kFormat.lowest_level - shift);
        }
      }
      const Grids fitted = Refit(start);
      PerGroup error = Error(fitted);
      // Of several exact fits the first wins, so that groups with like values get like scales.
      for (int g = 0; g < kGroups && kFormat.has_minimums; ++g) {
        error[g] = std::max(error[g], 1e-9F * (most[g] - least[g]) * (most[g] - least[g]));
      }
      best.Offer(fitted, error);
    }
    return best.grids;
  }

  Grids Scaled(Grids integers) const {
    for (float& step : integers.step) step *= static_cast<float>(scale_);
    for (float& minimum : integers.minimum) minimum *= static_cast<float>(minimum_);
    return integers;
  }

  // Rounding a scale moves the whole grid, so the nearest integers are often not the best. Each
  // group tries their neighbours too.
  void ChooseIntegers(const Grids& wanted) {
    // The unit is rounded up, so that no group's scale needs more than its integer can hold.
    const auto unit = [](const PerGroup& values) {
      const auto [least, most] = std::ranges::minmax(values);
      return Half::Covering(std::max(std::abs(least), std::abs(most)) / kFormat.highest_scale);
    };
    scale_ = unit(wanted.step);
    minimum_ = unit(wanted.minimum);
    const auto near = [](PerGroup values, Half unit_value, int offset) {
      const float inverse = Inverse(static_cast<float>(unit_value));
      for (float& value : values) {
        value = Nearest(value * inverse + offset, kFormat.lowest_scale, kFormat.highest_scale);
      }
      return values;
    };
    constexpr int kScaleReach = kFormat.has_minimums ? 1 : 4;
    constexpr int kMinimumReach = kFormat.has_minimums ? 1 : 0;
    Best best;
    for (int s = -kScaleReach; s <= kScaleReach; ++s) {
      for (int m = -kMinimumReach; m <= kMinimumReach; ++m) {
        const Grids integers = {near(wanted.step, scale_, s), near(wanted.minimum, minimum_, m)};
        best.Offer(integers, Error(Scaled(integers)));
      }
    }
    integers_ = best.grids;
  }

  // The block's two numbers were rounded up. Where the grids fit closely, that is most of the
  // error.
  void NudgeHalves() {
    const auto total = [&] {
      const PerGroup error = Error(Scaled(integers_));
      return std::accumulate(error.begin(), error.end(), 0.0F);
    };
    float least = total();
    const std::array scales = {scale_, NextTowardZero(scale_)};
    const std::array minimums = {minimum_, NextTowardZero(minimum_)};
    std::pair best = {scale_, minimum_};
    for (int choice = 1; choice < (kFormat.has_minimums ? 4 : 2); ++choice) {
      scale_ = scales[choice % 2];
      minimum_ = minimums[choice / 2];
      if (const float error = total(); error < least) {
        least = error;
        best = {scale_, minimum_};
      }
    }
    std::tie(scale_, minimum_) = best;
  }

  std::array<PerGroup, kGroupValues> values_;
  Half scale_;
  Half minimum_;
  Grids integers_;
};

// Stores `bits` bits of each code, from bit `first` up. Runs of `run` codes lie along bytes, and
// successive runs fill those bytes from the low bits up.
void StoreBits(const std::array<uint8_t, kBlockValues>& codes, int first, int bits, int run,
               uint8_t* bytes) {
  const int runs_a_byte = 8 / bits;
  for (int r = 0; r < kBlockValues / run; ++r) {
    uint8_t* to = bytes + r / runs_a_byte * run;
    const int shift = r % runs_a_byte * bits;
    for (int i = 0; i < run; ++i) {
      to[i] |= ((codes[r * run + i] >> first) & ((1 << bits) - 1)) << shift;
    }
  }
}

void StoreHalf(Half half, uint8_t* bytes) { std::memcpy(bytes, &half, sizeof half); }

// Q4_K and Q5_K. Six-bit numbers of groups 0 to 3 have a byte each, whose top two bits complete the
// nibbles of groups 4 to 7.
template <Format kFormat>
void RoundWithMinimums(const float* values, uint8_t* block) {
  const Search<kFormat> search(values);
  StoreHalf(search.scale(), block);
  StoreHalf(search.minimum(), block + 2);
  for (int g = 0; g < 4; ++g) {
    const int late_scale = search.group_scale(g + 4);
    const int late_minimum = search.group_minimum(g + 4);
    block[4 + g] = search.group_scale(g) | (late_scale >> 4 << 6);
    block[8 + g] = search.group_minimum(g) | (late_minimum >> 4 << 6);
    block[12 + g] = (late_scale & 15) | ((late_minimum & 15) << 4);
  }
  const auto codes = search.Codes();
  constexpr bool kHasFifthBit = kFormat.highest_level > 15;
  if (kHasFifthBit) StoreBits(codes, 4, 1, 32, block + 16);
  StoreBits(codes, 0, 4, 32, block + (kHasFifthBit ? 48 : 16));
}

void RoundToQ6K(const float* values, uint8_t* block) {
  const Search<kQ6K> search(values);
  const auto codes = search.Codes();
  StoreBits(codes, 0, 4, 64, block);
  StoreBits(codes, 4, 2, 32, block + 128);
  for (int g = 0; g < kQ6K.groups; ++g) block[192 + g] = search.group_scale(g);
  StoreHalf(search.scale(), block + 208);
}

}  // namespace

nb::object RoundToKQuants(nb::handle values, const char* format) {
  const innertile_type type = innertile_type_from_name(format);
  const auto round = type == INNERTILE_Q4_K   ? RoundWithMinimums<kQ4K>
                     : type == INNERTILE_Q5_K ? RoundWithMinimums<kQ5K>
                     : type == INNERTILE_Q6_K ? RoundToQ6K
                                              : nullptr;
  const Array source = Array(values, "values").ContiguousAs(DtypeOf(INNERTILE_F32));
  if (round == nullptr || source.rank() != 2 || source.size(1) != kBlockValues) {
    Raise(PyExc_ValueError, "cannot round {} to {}", ToTuple(source.shape()), format);
  }
  const int64_t count = source.size(0);
  const int64_t bytes = innertile_type_block_bytes(type);
  const Array result(std::array<npy_intp, 2>{count, bytes}, INNERTILE_U8);
  const auto* from = static_cast<const float*>(source.data());
  auto* to = static_cast<uint8_t*>(result.data());
  CheckWithoutGil([&] {
    std::fill_n(to, count * bytes, 0);
    for (int64_t i = 0; i < count; ++i) round(from + i * kBlockValues, to + i * bytes);
    return INNERTILE_OK;
  });
  return result.object();
}

}  // namespace innertile::python
