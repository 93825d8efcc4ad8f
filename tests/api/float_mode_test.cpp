// Every thread works in the caller's floating-point mode, and keeps its own.
#include <gtest/gtest.h>

#include <cfenv>
#include <cstdint>

#include "support/process.h"
#include "support/product.h"

namespace innertile::test {
namespace {

// The control bits of the calling thread, without the sticky exception flags.
#ifdef __x86_64__
constexpr uint64_t kFlushToZero = 0x8040;
uint64_t Mode() { return __builtin_ia32_stmxcsr() & ~0x3FU; }
void SetMode(uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
#else
constexpr uint64_t kFlushToZero = 1 << 24;
uint64_t Mode() { return __builtin_arm_rsr64("fpcr"); }
void SetMode(uint64_t mode) { __builtin_arm_wsr64("fpcr", mode); }
#endif

uint64_t RoundingUp() {
  const int before = std::fegetround();
  std::fesetround(FE_UPWARD);
  const uint64_t mode = Mode();
  std::fesetround(before);
  return mode;
}

// Every product, and every sum, is denormal.
struct TinyProduct : Product {
  TinyProduct() : Product({.shape = {400, 400, 96}}) {
    a.Fill(1e-20);
    b.Fill(1e-20);
  }

  Bytes BitsIn(uint64_t mode, int32_t threads, innertile_parallel_for lender = nullptr) {
    innertile_problem problem = Start();
    problem.threads = threads;
    problem.parallel_for = lender;
    const uint64_t before = Mode();
    SetMode(mode);
    const innertile_status status = innertile_matmul(&problem);
    const uint64_t after = Mode();
    SetMode(before);
    EXPECT_TRUE(Succeeded(status));
    EXPECT_EQ(after, mode);
    return c.Bits();
  }
};

TEST(FloatMode, ThePoolFollowsTheCaller) {
  InFreshProcess([] {
    TinyProduct product;
    // The pool starts in the first of these modes.
    for (const uint64_t mode :
         {Mode() | kFlushToZero, Mode(), RoundingUp(), Mode() | kFlushToZero}) {
      const Bytes alone = product.BitsIn(mode, 1);
      for (int round = 0; round < 3; ++round) {
        EXPECT_TRUE(SameBits(product.BitsIn(mode, 4), alone)) << "mode " << mode;
      }
    }
  });
}

TEST(FloatMode, ALentThreadFollowsTheCallerAndGetsItsOwnBack) {
  const innertile_parallel_for contrary = [](void*, int32_t, void (*work)(void*), void* argument) {
    const uint64_t other = Mode() ^ kFlushToZero;
    OnThreads(1, [=](int) {
      SetMode(other);
      work(argument);
      EXPECT_EQ(Mode(), other);
    });
  };
  TinyProduct product;
  for (const uint64_t mode : {Mode(), Mode() | kFlushToZero}) {
    EXPECT_TRUE(SameBits(product.BitsIn(mode, 4, contrary), product.BitsIn(mode, 1))) << mode;
  }
}

TEST(FloatMode, DenormalsAreKeptByDefault) {
  TinyProduct product;
  product.BitsIn(Mode(), 2);
  EXPECT_NEAR(product.c.At(399, 399), 96e-40, 1e-42);
}

}  // namespace
}  // namespace innertile::test
