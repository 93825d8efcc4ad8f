#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "jit/operands.h"
#include "model/kernel_descriptor.h"
#include "support/process.h"
#include "support/tensor.h"

namespace innertile::test {
namespace {

int64_t WrongResults(const innertile_jit_problem& problem, int64_t m, int64_t n, int64_t k) {
  const Operands operands(problem, m, n, k);
  JitKernel(problem).Run(operands.call);
  return operands.WrongResults();
}

innertile_kernel_call CallOn(const Tensor& a, const Tensor& b, const Tensor& c) {
  innertile_kernel_call call = innertile_kernel_call_init();
  call.a = a.Input().data;
  call.b = b.Input().data;
  call.c = c.Output().data;
  return call;
}

template <typename Action>
void ExpectRefusal(const std::string& cause, const Action& action) {
  try {
    action();
    ADD_FAILURE() << "not refused: " << cause;
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find(cause), std::string::npos) << error.what();
  }
}

// Of those that belong to no file.
int ExecutableMappings() {
  int count = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    EXPECT_EQ(line.find(" rwx"), std::string::npos) << line;
    if (line.find(" r-x") != std::string::npos && line.find('/') == std::string::npos) ++count;
  }
  return count;
}

TEST(Jit, GivesTheSameResultOnAnyThreads) {
  const innertile_jit_problem problem = innertile_jit_problem_init();
  const JitKernel kernel(problem);
  EXPECT_EQ(kernel.function(), nullptr);
  for (const int32_t threads : {1, 2, 7}) {
    for (const auto [m, n] : {std::array{130, 37}, std::array{29, 210}}) {
      Operands operands(problem, m, n, 600);
      operands.call.threads = threads;
      kernel.Run(operands.call);
      EXPECT_EQ(operands.WrongResults(), 0) << threads;
    }
  }
}

TEST(Jit, RunsOnTheCallersThreads) {
  const innertile_jit_problem problem = innertile_jit_problem_init();
  Operands operands(problem, 200, 200, 200);
  int32_t asked = 0;
  operands.call.threads = 3;
  operands.call.parallel_for_context = &asked;
  operands.call.parallel_for = [](void* context, int32_t threads, void (*work)(void*), void* job) {
    *static_cast<int32_t*>(context) = threads;
    work(job);
  };
  JitKernel(problem).Run(operands.call);
  EXPECT_EQ(asked, 3);
  EXPECT_EQ(operands.WrongResults(), 0);
}

TEST(Jit, ServesManyThreadsAtOnceAndAForkedChild) {
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([thread] {
      for (int m = thread / 2 + 1; m < 9; ++m) {
        EXPECT_EQ(WrongResults(StaticProblem(m, 9, 5), m, 9, 5), 0);
      }
    });
  }
  EXPECT_EQ(
      InForkedChild([] { return WrongResults(StaticProblem(3, 2, 7), 3, 2, 7) == 0 ? 0 : 1; }), 0);
}

TEST(Jit, EmptySumsAreZeroAndEmptyResultsNeedNoData) {
  for (const innertile_jit_problem& problem :
       {innertile_jit_problem_init(), StaticProblem(4, 4, 0)}) {
    EXPECT_EQ(WrongResults(problem, 4, 4, 0), 0);
  }
  innertile_kernel_call call = innertile_kernel_call_init();
  call.m = 0;
  call.n = 5;
  call.k = 3;
  EXPECT_NO_THROW(JitKernel(innertile_jit_problem_init()).Run(call));
}

TEST(Jit, ExtremeValuesNeitherSaturateNorStall) {
  struct Extreme {
    innertile_type a_type, b_type, c_type;
    double a, b, sum;
  };
  constexpr int64_t kDepth = 1024;
  for (const Extreme& each :
       {Extreme{INNERTILE_U8, INNERTILE_I8, INNERTILE_I32, 255, 127, 255 * 127 * kDepth},
        Extreme{INNERTILE_I8, INNERTILE_I8, INNERTILE_I32, -128, -128, 128 * 128 * kDepth},
        Extreme{INNERTILE_BF16, INNERTILE_BF16, INNERTILE_BF16, 1, 1, kDepth}}) {
    innertile_jit_problem problem = StaticProblem(3, 17, kDepth);
    problem.a_type = each.a_type;
    problem.b_type = each.b_type;
    problem.c_type = each.c_type;
    Tensor a(each.a_type, 3, kDepth);
    Tensor b(each.b_type, kDepth, 17);
    const Tensor c(each.c_type, 3, 17);
    a.Fill(each.a);
    b.Fill(each.b);
    JitKernel(problem).Run(CallOn(a, b, c));
    EXPECT_EQ(c.Values(), std::vector<double>(3 * 17, each.sum)) << TypeName(each.a_type);
  }
}

TEST(Jit, InfinityReachesOnlyItsOwnRowAndRandomBitsIgnoreThreads) {
  Tensor a(INNERTILE_F32, 61, 1301);
  Tensor b(INNERTILE_F32, 1301, 75);
  const Tensor c(INNERTILE_F32, 61, 75);
  Random random(1);
  a.Generate([&] { return random.Real(); });
  b.Generate([&] { return random.Real(); });
  a.Set(7, 1300, HUGE_VAL);
  const JitKernel kernel(innertile_jit_problem_init());
  innertile_kernel_call call = CallOn(a, b, c);
  call.m = 61;
  call.n = 75;
  call.k = 1301;
  Bytes alone;
  for (call.threads = 1; call.threads <= 8; ++call.threads) {
    kernel.Run(call);
    if (call.threads == 1) alone = c.Bits();
    EXPECT_TRUE(c.Bits() == alone) << call.threads;
  }
  for (int64_t at = 0; at < 61 * 75; ++at) {
    const double value = c.At(at / 75, at % 75);
    ASSERT_TRUE(at / 75 == 7 ? std::isinf(value) : std::isfinite(value)) << at;
  }
}

// Only the last row is mapped, so the kernel gets just that chunk, as it would from the runtime.
TEST(Jit, OffsetsBeyond32Bits) {
  const innertile_jit_problem problem = innertile_jit_problem_init();
  const innertile_kernel* kernel = nullptr;
  ASSERT_EQ(innertile_jit_compile(&problem, &kernel), INNERTILE_OK);
  const auto& descriptor = *reinterpret_cast<const KernelDescriptor*>(kernel);
  constexpr int64_t kSide = 64;
  const int64_t last = descriptor.tile_m << 26;
  Reservation a((last + 1) * kSide * 4);
  Reservation c((last + 1) * kSide * 4);
  const int64_t offset = last * kSide * 4;
  a.Open(offset, kSide * 4);
  c.Open(offset, kSide * 4);
  std::fill_n(reinterpret_cast<float*>(a.data() + offset), kSide, 2.0F);
  const std::vector<float> b(kSide * kSide, 3);
  const GuardedBuffer scratch(descriptor.scratch_bytes, Edge::kStart);
  const KernelPart part = {last + 1, kSide, kSide, last, last + 1, 0, kSide, scratch.data()};
  descriptor.part(a.data(), b.data(), c.data(), nullptr, &part);
  const auto* row = reinterpret_cast<const float*>(c.data() + offset);
  EXPECT_EQ(std::count(row, row + kSide, 6 * kSide), kSide);
  innertile_jit_release(kernel);
}

TEST(Jit, CompilesAndRunsOnAStackOf128KiB) {
  InFreshProcess([] {
    OnAStackOf(128 * 1024, [] {
      EXPECT_EQ(WrongResults(innertile_jit_problem_init(), 50, 70, 600), 0);
      EXPECT_EQ(WrongResults(StaticProblem(30, 30, 30), 30, 30, 30), 0);
    });
  });
}

TEST(Jit, CacheIsBoundedAndSparesWhatIsHeld) {
  const innertile_jit_problem problem = StaticProblem(2, 3, 4);
  const JitKernel held(problem);
  EXPECT_EQ(JitKernel(problem).function(), held.function());
  for (int n = 0; n < 400; ++n) JitKernel(StaticProblem(0, n, 1)).Run(innertile_kernel_call_init());
  EXPECT_LT(ExecutableMappings(), 256 + 8);
  EXPECT_NE(JitKernel(problem).function(), held.function());
  const Operands operands(problem, 2, 3, 4);
  held.Run(operands.call);
  EXPECT_EQ(operands.WrongResults(), 0);
}

TEST(Jit, NoPageIsWritableAndExecutable) {
  const JitKernel kernel(StaticProblem(11, 1, 3));
  EXPECT_GT(ExecutableMappings(), 1);  // the kernel's, and the vDSO
}

TEST(Jit, RefusesBadProblems) {
  const auto refuses = [](const std::string& cause, const auto& change) {
    innertile_jit_problem problem = innertile_jit_problem_init();
    change(problem);
    ExpectRefusal(cause, [&] { const JitKernel kernel(problem); });
  };
  refuses("problem.size", [](auto& problem) { problem.size = 8; });
  refuses("negative", [](auto& problem) { problem.k = -2; });
  refuses("b_type is 258", [](auto& problem) { problem.b_type = INNERTILE_Q4_0; });
  refuses("by B of i8", [](auto& problem) { problem.b_type = INNERTILE_I8; });
  refuses("'softmax' is unknown", [](auto& problem) { problem.epilogue = "softmax"; });
  refuses("does not fit", [](auto& problem) { problem.tile_m = problem.tile_n = 64; });
  refuses("ukernel_bitcode: not LLVM", [](auto& problem) { problem.ukernel_bitcode = "text"; });
}

TEST(Jit, RefusesBadCallsAndLeavesC) {
  innertile_jit_problem problem = StaticProblem(INNERTILE_DYNAMIC, 4, 4);
  problem.epilogue = "bias";
  const JitKernel kernel(problem);
  const Operands operands(problem, 4, 4, 4);
  const auto refuses = [&](const std::string& cause, const auto& change) {
    innertile_kernel_call call = operands.call;
    change(call);
    ExpectRefusal(cause, [&] { kernel.Run(call); });
    EXPECT_EQ(*static_cast<const std::byte*>(operands.call.c), kPoison);
  };
  refuses("operands[0] is NULL", [](auto&) {});
  refuses("c overlaps operands[0]", [](auto& call) { call.operands = &call.c; });
  refuses("m is -1", [](auto& call) { call.m = INNERTILE_DYNAMIC; });
  refuses("compiled for 4", [](auto& call) { call.n = 5; });
  refuses("a is NULL", [](auto& call) { call.a = nullptr; });
  refuses("c overlaps b", [](auto& call) { call.b = call.c; });
  refuses("call.size", [](auto& call) { call.size = 0; });
}

// Words as a version 1 object file holds them. Those files must keep working.
TEST(Descriptor, Version1IsServedAndALaterOneRefused) {
  void (*square)(const float*, const float*, float*, const void*) =
      [](const float* a, const float* b, float* c, const void*) { *c = *a * *b; };
  std::array<intptr_t, 15> words = {1, 0, reinterpret_cast<intptr_t>("a plan"), 1, 1, 1, 4,
                                    4, 0, reinterpret_cast<intptr_t>(square),   0, 0, 1, 1,
                                    16};
  const auto* kernel = reinterpret_cast<const innertile_kernel*>(words.data());
  const Operands operands(StaticProblem(1, 1, 1), 1, 1, 1);
  EXPECT_STREQ(innertile_kernel_plan(kernel), "a plan");
  EXPECT_EQ(innertile_kernel_run(kernel, &operands.call), INNERTILE_OK);
  EXPECT_EQ(operands.WrongResults(), 0);
  words[1] = 0x80;
  EXPECT_EQ(innertile_kernel_run(kernel, &operands.call), INNERTILE_UNSUPPORTED);
  EXPECT_NE(std::strstr(innertile_last_error(), "this CPU has only"), nullptr);
  words[0] = 99;
  EXPECT_EQ(innertile_kernel_run(kernel, &operands.call), INNERTILE_UNSUPPORTED);
  EXPECT_NE(std::strstr(innertile_last_error(), "version 99"), nullptr);
}

}  // namespace
}  // namespace innertile::test
