#include "quantized/mixture.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <vector>

#include "support/contracts.h"
#include "support/element.h"
#include "support/product.h"
#include "support/random.h"

namespace innertile::test {
namespace {

Layout Aligned(Layout layout) {
  layout.misalign = 0;
  return layout;
}

Sizes AnySizes(Choices& choose, const Format& format, bool routed) {
  constexpr std::array<innertile_type, 3> kFloats = {INNERTILE_F32, INNERTILE_F16, INNERTILE_BF16};
  const auto up_to_one_of = [&](const std::array<int64_t, 4>& limits) {
    return choose.Between(1, choose.OneOf(limits));
  };
  Sizes sizes = {.tokens = up_to_one_of({1, 6, 30, 150}),
                 .used = routed ? choose.Between(1, 4) : 1,
                 .a_slots = routed ? choose.Between(1, 4) : 1,
                 .experts = routed ? up_to_one_of({2, 4, 8, 40}) : 1,
                 .n = up_to_one_of({8, 70, 70, 600}),
                 .k = up_to_one_of({100, 600, 1500, 9000}),
                 .layout = AnyLayout(choose, false),
                 .a_type = choose.OneOf(kFloats),
                 .c_type = choose.OneOf(kFloats)};
  sizes.k += -sizes.k & (format.block_values - 1);
  // Keeps it quick.
  sizes.n = std::min(sizes.n, 1 + (400'000 / (sizes.k * sizes.experts)));
  sizes.tokens = std::min(sizes.tokens, 1 + (100'000 / (sizes.k * sizes.a_slots)));
  return sizes;
}

}  // namespace

Mixture::Mixture(const Format& format, const Sizes& sizes)
    : layer(format, sizes.k, sizes.n, sizes.experts, sizes.layout.edge),
      a(RandomTensor(sizes.a_type, sizes.tokens * sizes.a_slots, sizes.k, sizes.layout)),
      c(RandomTensor(sizes.c_type, sizes.tokens * sizes.used, sizes.n, sizes.layout)),
      ids(INNERTILE_I32, sizes.tokens, sizes.used, Aligned(sizes.layout)),
      routing{.size = sizeof routing,
              .ids = static_cast<const int32_t*>(ids.Input().data),
              .used = sizes.used,
              .id_token_stride = ids.Input().row_stride,
              .id_slot_stride = ids.Input().column_stride,
              .a_slots = sizes.a_slots,
              .a_slot_stride = a.Input().row_stride,
              .c_slot_stride = c.Input().row_stride},
      problem(layer.Times(sizes.tokens, a, c)),
      initial_(c.Bits()) {
  Random random(1);
  ids.Generate([&] { return random.Between(0, sizes.experts - 1); });
  problem.routing = &routing;
  problem.a.row_stride *= sizes.a_slots;
  problem.c.row_stride *= sizes.used;
  problem.threads = 3;
}

Bytes Mixture::OneAtATime() {
  c.SetBits(initial_);
  std::vector<PackedWeights> experts;
  for (int64_t e = 0; e < layer.Packing().matrices; ++e) experts.push_back(layer.PackOne(e));
  for (int64_t row = 0; row < problem.m * routing.used; ++row) {
    const int64_t token = row / routing.used;
    const int64_t slot = row % routing.used;
    const auto expert = static_cast<int64_t>(ids.At(token, slot));
    const auto own = [&](const void* steps) {
      const auto* first = static_cast<const float*>(steps);
      return first == nullptr ? nullptr : first + (expert * routing.epilogue_stride);
    };
    innertile_problem plain = problem;
    plain.routing = nullptr;
    plain.m = 1;
    plain.threads = 1;
    plain.weights = experts[expert].get();
    plain.a.data = a.Address((token * routing.a_slots) + (slot % routing.a_slots), 0);
    plain.c.data = c.Address(row, 0);
    plain.scale = own(problem.scale);
    plain.bias = own(problem.bias);
    if (Multiply(plain) != INNERTILE_OK) throw std::runtime_error(innertile_last_error());
  }
  return c.Bits();
}

testing::AssertionResult Mixture::Gives(const Bytes& expected, Way way) {
  c.SetBits(initial_);
  testing::AssertionResult result = Succeeded(Multiply(problem, way));
  if (result) result = SameBits(c.Bits(), expected);
  if (result && !c.GapsAreIntact()) result = testing::AssertionFailure() << "a gap was written";
  return result << " by " << way;
}

void Mixture::ExpectPlainBitsEveryWay() {
  const Bytes expected = OneAtATime();
  for (const Way way : kWays) EXPECT_TRUE(Gives(expected, way));
}

testing::AssertionResult AnyLayerKeepsTheContracts(Choices& choose) {
  const Format format = choose.OneIn(5) ? choose.OneOf(std::array{kF32, kF16, kBf16, kF8})
                                        : choose.OneOf(QuantizedFormats());
  const bool routed = choose.OneIn(2);
  const Sizes sizes = AnySizes(choose, format, routed);
  Mixture mixture(format, sizes);
  const Tensor steps = RandomTensor(INNERTILE_F32, sizes.experts + 1, sizes.n);
  innertile_problem& problem = mixture.problem;
  if (!routed) problem.routing = nullptr;
  // Small enough that an f16 result stays finite.
  problem.alpha = format.block_values == 1 ? 1 : 0x1p-10;
  problem.beta = choose.OneOf(std::array{0.0, 0.0, 1.0, -0.3});
  if (choose.OneIn(3)) problem.scale = steps.Address(0, 0);
  if (choose.OneIn(3)) problem.bias = steps.Address(1, 0);
  if (choose.OneIn(2)) mixture.routing.epilogue_stride = sizes.n;
  if (choose.OneIn(3)) problem.activation = static_cast<int32_t>(choose.Between(1, 4));
  problem.threads = static_cast<int32_t>(choose.Between(1, 9));
  const Way way = choose.OneOf(kWays);

  testing::AssertionResult result =
      RefusesAnySpoiledField(choose, problem, way, [&] { return mixture.IsUntouched(); });
  if (result) result = ShowsItsPlan(problem);
  // One at a time, the weights are packed. Dense ones in place need not have those bits.
  const PackedWeights in_place = InPlace(mixture.layer.Packing());
  const bool is_dense = format.block_values == 1 && format.type != INNERTILE_I8;
  if (!is_dense && choose.OneIn(2)) problem.weights = in_place.get();
  if (result) result = mixture.Gives(mixture.OneAtATime(), way);
  if (result) return result;
  return result << "\nin " << format << ' ' << TypeName(sizes.a_type) << " to "
                << TypeName(sizes.c_type) << ' ' << Shape{sizes.tokens, sizes.n, sizes.k} << ' '
                << sizes.layout << " using " << sizes.used << " of " << sizes.experts << " on "
                << problem.threads << " threads"
                << (problem.weights == in_place.get() ? " in place" : "");
}

}  // namespace innertile::test
