// The check of a matrix unit at first use, on made-up kernels.
#include "runtime/self_check.h"

#include <gtest/gtest.h>

#include <vector>

namespace innertile {
namespace {

void Agree(std::byte* /*vectors*/) {}

void DifferInTheLastSum(std::byte* vectors) {
  vectors[(4 * 16 * kStepVectorBytes) - 4] = std::byte{1};
}

// The host of a Granite Rapids, after a check in which the row for this lhs is faulty.
Host Checked(Element faulty, StepFunction* fault = DifferInTheLastSum) {
  std::vector<CatalogueEntry> entries;
  for (const Intrinsic& row : Intrinsics()) {
    StepFunction* step = row.lhs == faulty ? fault : Agree;
    if (step != nullptr)
      entries.push_back({Code(StepKey{&row}), reinterpret_cast<void (*)()>(step)});
  }
  entries.emplace_back();
  Host host = {.target = *FindTarget("graniterapids"), .cpu_features = kAmxFp16 | kAvxVnni};
  DropFaultyMatrixUnits(KernelTable(entries.data()), host);
  return host;
}

TEST(SelfCheck, KeepsAUnitThatAgrees) {
  const Host host = Checked(Element::kNone);
  EXPECT_EQ(host.target.name, "graniterapids");
  EXPECT_EQ(host.amx_note, "");
}

TEST(SelfCheck, GivesUpOnlyF16IfThatDiffers) {
  const Host host = Checked(Element::kF16);
  EXPECT_EQ(host.target.name, "sapphirerapids");
  EXPECT_EQ(host.cpu_features, kAmx | kAvxVnni);
  EXPECT_EQ(host.amx_note, "its results differ from its model's");
}

TEST(SelfCheck, GivesUpAllOfAmxIfAnotherRowDiffersOrIsMissing) {
  for (const Host& host :
       {Checked(Element::kBF16), Checked(Element::kU8), Checked(Element::kI8, nullptr)}) {
    EXPECT_EQ(host.target.name, "sapphirerapids-noamx");
    EXPECT_EQ(host.target.features, kAvx512Vnni | kAvx512Bf16);
    EXPECT_EQ(host.cpu_features, kAvx512Vnni | kAvx512Bf16 | kAvxVnni);
    EXPECT_NE(host.amx_note, "");
  }
}

}  // namespace
}  // namespace innertile
