// What using AMX does to a process, and to a host that uses it too.
#ifdef __x86_64__

#include <gtest/gtest.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "support/process.h"
#include "support/product.h"

namespace innertile::test {
namespace {

constexpr Types kBf16 = {INNERTILE_BF16, INNERTILE_BF16, INNERTILE_F32};

// The operand of ldtilecfg. All zeros means that the tiles are released.
using Configuration = std::array<uint8_t, 64>;

Configuration CurrentConfiguration() {
  Configuration bytes;
  asm volatile("sttilecfg %0" : "=m"(bytes));
  return bytes;
}

void Configure(const Configuration& bytes) { asm volatile("ldtilecfg %0" : : "m"(bytes)); }

// Multiplies a product that is large enough for AMX, and gives its plan.
std::string MultiplyAndExplain(innertile_parallel_for lender = nullptr) {
  Product product({.types = kBf16, .shape = {200, 256, 256}, .threads = 2});
  innertile_problem problem = product.Start();
  problem.parallel_for = lender;
  EXPECT_TRUE(Succeeded(innertile_matmul(&problem)));
  EXPECT_TRUE(product.IsRight());
  const char* plan = "";
  EXPECT_TRUE(Succeeded(innertile_explain(&problem, &plan)));
  return plan;
}

// For a process in which the library has not started.
void AskForAmx() { setenv("INNERTILE_TARGET", "sapphirerapids", 1); }

int UseSmallSignalStack() {
  static std::vector<char> memory(8192);  // the SIGSTKSZ of older programs
  const stack_t stack = {.ss_sp = memory.data(), .ss_size = memory.size()};
  return sigaltstack(&stack, nullptr);
}

class ProcessAmx : public testing::Test {
 protected:
  void SetUp() override {
    if (!__builtin_cpu_supports("amx-bf16")) GTEST_SKIP() << "this CPU lacks AMX";
  }
};

TEST_F(ProcessAmx, IsGivenUpBesideASmallSignalStack) {
  InFreshProcess([] {
    AskForAmx();
    ASSERT_EQ(UseSmallSignalStack(), 0);
    EXPECT_EQ(MultiplyAndExplain().find("intrinsic=amx"), std::string::npos);
    EXPECT_STREQ(innertile_target(), "sapphirerapids-noamx");
  });
}

TEST_F(ProcessAmx, IsNotAskedForByATargetWithoutIt) {
  InFreshProcess([] {
    setenv("INNERTILE_TARGET", "sapphirerapids-noamx", 1);
    MultiplyAndExplain();
    EXPECT_EQ(UseSmallSignalStack(), 0);
  });
}

TEST_F(ProcessAmx, IsNotAskedForByAProductInF32) {
  InFreshProcess([] {
    AskForAmx();
    EXPECT_TRUE(Verify({.shape = {200, 200, 200}}));
    EXPECT_EQ(UseSmallSignalStack(), 0);
  });
}

// The lender's own thread does all the work.
void LendAThreadWith(const Configuration& own, void (*work)(void*), void* argument) {
  OnThreads(1, [&](int) {
    Configure(own);
    work(argument);
    EXPECT_EQ(CurrentConfiguration(), own);
  });
}

Configuration ThreeShortRows() {
  Configuration bytes = {1};
  bytes[16] = 8;
  bytes[48] = 3;
  return bytes;
}

TEST_F(ProcessAmx, LeavesEachThreadAsItCame) {
  InFreshProcess([] {
    AskForAmx();
    if (std::string(innertile_target()) != "sapphirerapids") GTEST_SKIP() << "Linux refuses AMX";
    for (const Configuration& own : {Configuration{}, ThreeShortRows()}) {
      Configure(own);
      EXPECT_NE(MultiplyAndExplain().find("intrinsic=amx"), std::string::npos);
      EXPECT_EQ(CurrentConfiguration(), own);
    }
    for (const innertile_parallel_for lender : std::array<innertile_parallel_for, 2>{
             [](void*, int32_t, void (*work)(void*), void* argument) {
               LendAThreadWith({}, work, argument);
             },
             [](void*, int32_t, void (*work)(void*), void* argument) {
               LendAThreadWith(ThreeShortRows(), work, argument);
             }}) {
      EXPECT_TRUE(MultiplyAndExplain(lender).ends_with("threads=2"));
    }
  });
}

}  // namespace
}  // namespace innertile::test

#endif
