// Packing sets a thread's memory policy for a moment. One node is enough to see that.
#include <gtest/gtest.h>
#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <vector>

#include "plan/storage.h"
#include "runtime/operands/packed_weights.h"

namespace innertile {
namespace {

// Negative if the kernel has no policies, or a container forbids them.
int PolicyOfThisThread() {
  int mode = 0;
  return syscall(SYS_get_mempolicy, &mode, nullptr, 0L, nullptr, 0L) == 0 ? mode : -1;
}

int policy_in_kernel = -1;

int PolicyWhilePacking(const std::vector<int>& nodes) {
  const Target& target = *FindTarget("x86-64");
  const WeightsLayout layout = DenseWeightsLayout(target, Element::kF32, 8, 8);
  const std::array<std::byte, 256> values = {};
  const StoredWeights in_place = {InPlace(layout, target, 32, 4), 1, values.data(), 0};
  RelayoutFunction* spy = [](const RelayoutArgs*) { policy_in_kernel = PolicyOfThisThread(); };
  const RelayoutKey key = RelayoutFor(kSse2, in_place.layout.AsSource(), Form::kPanels,
                                      RhsLayout(*layout.intrinsic, Element::kF32));
  const std::array<CatalogueEntry, 2> entries = {{{Code(key), reinterpret_cast<void (*)()>(spy)}}};
  std::vector<std::byte> packed(layout.MatrixBytes());
  PackWeights(in_place, layout, packed.data(), KernelTable(entries.data()), {.count = 1}, nodes);
  return policy_in_kernel;
}

TEST(Packing, InterleavesOnlyWhileItRunsAndOnlyWhereNoPolicyIsSet) {
  if (PolicyOfThisThread() != MPOL_DEFAULT) {
    GTEST_SKIP() << "this process has a memory policy, or may not ask for one";
  }
  unsigned node = 0;
  ASSERT_EQ(syscall(SYS_getcpu, nullptr, &node, nullptr), 0);
  const std::vector nodes = {static_cast<int>(node)};
  EXPECT_EQ(PolicyWhilePacking({}), MPOL_DEFAULT);
  EXPECT_EQ(PolicyWhilePacking(nodes), MPOL_INTERLEAVE);
  EXPECT_EQ(PolicyOfThisThread(), MPOL_DEFAULT);

  ASSERT_EQ(syscall(SYS_set_mempolicy, int64_t{MPOL_LOCAL}, nullptr, 0L), 0);
  const int own = PolicyOfThisThread();
  EXPECT_EQ(PolicyWhilePacking(nodes), own);
  EXPECT_EQ(PolicyOfThisThread(), own);
  syscall(SYS_set_mempolicy, int64_t{MPOL_DEFAULT}, nullptr, 0L);
}

}  // namespace
}  // namespace innertile
