// Each portable model against its instruction, bit for bit, where this CPU has the instruction.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstring>
#include <vector>

#include "platform/cpu.h"
#include "platform/os.h"
#include "runtime/kernel_table.h"
#include "support/random.h"

// NOLINTNEXTLINE(modernize-avoid-c-arrays, readability-identifier-naming): the build emits it.
extern "C" const innertile::CatalogueEntry innertile_bare_catalogue[];

namespace innertile {
namespace {

// Wholly random bits, the extremes, or floats so close in size that their sums round and cancel.
uint64_t AnyBits(Element type, int style, test::Random& random) {
  const int bits = 8 * Bytes(type);
  const uint64_t sign = uint64_t{1} << (bits - 1);
  if (style == 0) return random.Bits();
  if (style == 1)
    return std::array<uint64_t, 5>{0, 1, sign - 1, sign, ~uint64_t{0}}[random.Between(0, 4)];
  // Around 1, or around the size whose square is the smallest normal number.
  const uint64_t middle = style == 2 ? sign >> 1 : sign >> 2;
  return ((middle - (sign >> 5) + random.Bits() % (sign >> 4))) | (random.Bits() & sign);
}

bool IsNan(Element type, const std::byte* value) {
  float narrow = 0;
  double wide = 0;
  if (type == Element::kF32) std::memcpy(&narrow, value, sizeof narrow);
  if (type == Element::kF64) std::memcpy(&wide, value, sizeof wide);
  return std::isnan(narrow) || std::isnan(wide);
}

std::vector<int> RowsOfThisArchitecture() {
  std::vector<int> rows;
  for (const Intrinsic& row : Intrinsics()) {
    if (Has(row.needs, HostArchitecture().baseline)) rows.push_back(IndexOf(row));
  }
  return rows;
}

using Models = testing::TestWithParam<int>;
INSTANTIATE_TEST_SUITE_P(, Models, testing::ValuesIn(RowsOfThisArchitecture()),
                         [](const auto& row) { return Name(Intrinsics()[row.param]); });

TEST_P(Models, GiveTheInstructionsBits) {
  const Intrinsic& row = Intrinsics()[GetParam()];
  if (!Has(DetectCpu().features, row.needs)) {
    GTEST_SKIP() << "this CPU lacks some of " << FeatureNames(row.needs);
  }
  if (row.matrix != nullptr && !os::AskForAmx()) GTEST_SKIP() << "Linux refuses AMX";
  const int slot = kStepVectorBytes * KernelRowStep(row);
  const int result_bytes = row.Products() / row.Depth() * Bytes(row.acc);
  auto* step = KernelTable(innertile_bare_catalogue).Find<StepFunction>(StepKey{&row});
  test::Random random(1);
  for (int trial = 0; trial < (row.matrix == nullptr ? 2000 : 400); ++trial) {
    std::vector<std::byte> vectors(size_t{5} * slot);
    const std::array types = {row.acc, row.lhs, row.rhs};
    for (size_t i = 0; i < types.size(); ++i) {
      const int style = i == 0 ? trial / 4 % 4 : trial % 4;
      for (int offset = 0; offset < slot; offset += Bytes(types[i])) {
        const uint64_t bits = AnyBits(types[i], style, random);
        std::memcpy(&vectors[(i * slot) + offset], &bits, Bytes(types[i]));
      }
    }
    step(vectors.data());
    for (int offset = 0; offset < result_bytes; offset += Bytes(row.acc)) {
      const std::byte* real = &vectors[(3 * slot) + offset];
      const std::byte* model = &vectors[(4 * slot) + offset];
      // Which NaN comes out is left open.
      ASSERT_TRUE(std::memcmp(real, model, Bytes(row.acc)) == 0 ||
                  (IsNan(row.acc, real) && IsNan(row.acc, model)))
          << "trial " << trial << ", byte " << offset;
    }
  }
}

}  // namespace
}  // namespace innertile
