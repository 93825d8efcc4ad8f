// Memory levels off, and running out of it is an error like any other.
#include <gtest/gtest.h>

#include <sys/resource.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <utility>

#include "support/process.h"
#include "support/product.h"

namespace innertile::test {
namespace {

// Runs `body` with no address space left, and nothing in the heap but a block of `spare` bytes.
void WithoutMemory(size_t spare, const std::function<void()>& body) {
  rlimit original = {};
  ASSERT_EQ(getrlimit(RLIMIT_AS, &original), 0);
  // Volatile, or the compiler would drop allocations that nothing reads.
  void* volatile reserve = spare > 0 ? std::malloc(spare) : nullptr;
  const rlimit none = {.rlim_cur = 0, .rlim_max = original.rlim_max};
  EXPECT_EQ(setrlimit(RLIMIT_AS, &none), 0);
  void* hoard = nullptr;
  for (size_t bytes = 65536; bytes >= sizeof hoard; bytes -= bytes > 1024 ? bytes / 2 : 8) {
    while (void* volatile block = std::malloc(bytes)) {
      *static_cast<void**>(block) = hoard;
      hoard = block;
    }
  }
  std::free(reserve);
  body();
  setrlimit(RLIMIT_AS, &original);
  while (hoard != nullptr) std::free(std::exchange(hoard, *static_cast<void**>(hoard)));
}

class ProcessMemory : public testing::Test {
 protected:
  void SetUp() override {
    if (IsSanitized()) GTEST_SKIP() << "sanitizers replace the allocator and reserve address space";
  }

  // On a new thread, whose stack is mapped in full: the main one could not grow under the limit.
  static void InFreshThread(const std::function<void()>& body) {
    InFreshProcess([&] { OnThreads(1, [&](int) { body(); }); });
  }
};

TEST_F(ProcessMemory, LevelsOffOverManyShapes) {
  InFreshProcess([] {
    Product product({.shape = {10000, 64, 64}, .threads = 2});
    innertile_problem problem = product.Start();
    const auto sweep = [&](int64_t step) {
      for (problem.m = 10000; problem.m > 0; problem.m -= step) {
        ASSERT_TRUE(Succeeded(Multiply(problem)));
      }
    };
    sweep(499);
    const int64_t before = ProcessStatus("RssAnon");
    sweep(97);
    problem.n = problem.k = 1;
    sweep(1);
    // Scratch may still grow by its one huge page.
    EXPECT_LT(ProcessStatus("RssAnon") - before, 2048 + 512);
  });
}

TEST_F(ProcessMemory, IsReturnedByWeightsPlansAndThreadsThatEnd) {
  InFreshProcess([] {
    Product product({.shape = {200, 300, 300}, .b = {.transposed = true}, .threads = 1});
    const innertile_problem problem = product.Start();
    const auto churn = [&](int rounds) {
      for (int i = 0; i < rounds; ++i) {
        OnThreads(1, [&](int) {
          Pack(product.Packing());
          EXPECT_TRUE(Succeeded(Multiply(problem, Way::kPlan)));
        });
      }
    };
    churn(5);
    const int64_t before = ProcessStatus("RssAnon");
    churn(100);
    EXPECT_LT(ProcessStatus("RssAnon") - before, 1024);
  });
}

TEST_F(ProcessMemory, RefusedScratchIsAStatusAndTheNextCallWorks) {
  InFreshThread([] {
    ASSERT_TRUE(Verify({.shape = {2, 2, 2}}));
    Product product({.shape = {400, 400, 400}, .b = {.transposed = true}, .beta = 1, .threads = 2});
    const innertile_problem problem = product.Start();
    const innertile_packing packing = product.Packing();
    for (const size_t spare : {8192, 0}) {
      innertile_status multiplied = INNERTILE_OK;
      innertile_status packed = INNERTILE_OK;
      innertile_weights* weights = nullptr;
      WithoutMemory(spare, [&] {
        multiplied = innertile_matmul(&problem);
        packed = innertile_pack(&packing, &weights);
      });
      EXPECT_EQ(multiplied, INNERTILE_OUT_OF_MEMORY);
      EXPECT_EQ(packed, INNERTILE_OUT_OF_MEMORY);
      EXPECT_STRNE(innertile_last_error(), "");
      EXPECT_TRUE(product.IsUntouched());
    }
    EXPECT_TRUE(product.Verify());
  });
}

// Each amount of memory runs out at another step of setting a thread up.
TEST_F(ProcessMemory, AThreadsFirstCallsGiveAStatusWhereverItRunsOut) {
  InFreshProcess([] {
    Product product({.shape = {400, 400, 400}, .b = {.transposed = true}, .threads = 1});
    const innertile_problem problem = product.Start();
    const char* text = nullptr;
    ASSERT_TRUE(Succeeded(innertile_explain(&problem, &text)));
    for (size_t spare = 0; spare < 200'000 && !HasFailure(); spare += 16 + (spare / 2)) {
      innertile_status multiplied = INNERTILE_OK;
      innertile_status explained = INNERTILE_OK;
      OnThreads(1, [&](int) {
        WithoutMemory(spare, [&] {
          multiplied = innertile_matmul(&problem);
          explained = innertile_explain(&problem, &text);
        });
      });
      EXPECT_EQ(multiplied, INNERTILE_OUT_OF_MEMORY) << spare;
      EXPECT_TRUE(explained == INNERTILE_OUT_OF_MEMORY || (explained == INNERTILE_OK && spare > 0));
    }
    EXPECT_TRUE(product.IsUntouched());
  });
}

TEST_F(ProcessMemory, RefusedThreadsGiveTheResultOrAStatus) {
  InFreshThread([] {
    // A large serial product leaves scratch behind, if the library keeps any.
    ASSERT_TRUE(Verify({.shape = {300, 1100, 600}, .b = {.transposed = true}, .threads = 1}));
    Product product({.shape = {200, 200, 200}, .beta = 1, .threads = 2});
    const innertile_problem problem = product.Start();
    innertile_status status = INNERTILE_OK;
    WithoutMemory(65536, [&] { status = innertile_matmul(&problem); });
    if (status == INNERTILE_OK) {
      EXPECT_TRUE(product.IsRight());
    } else {
      EXPECT_EQ(status, INNERTILE_OUT_OF_MEMORY);
      EXPECT_TRUE(product.IsUntouched());
    }
    EXPECT_TRUE(product.Verify());
  });
}

TEST_F(ProcessMemory, JobsAndSmallProductsNeedNone) {
  InFreshThread([] {
    Product small({.shape = {8, 8, 8}});
    Product large({.shape = {200, 200, 200}, .threads = 2});
    const innertile_problem small_problem = small.Start();
    const innertile_problem large_problem = large.Start();
    size_t bytes = 0;
    ASSERT_TRUE(Succeeded(innertile_job_size(&large_problem, &bytes)));
    const GuardedBuffer scratch(bytes);
    WithoutMemory(0, [&] {
      innertile_matmul(&small_problem);
      innertile_job* job = nullptr;
      if (innertile_job_prepare(&large_problem, scratch.data(), bytes, &job) == INNERTILE_OK) {
        innertile_job_work(job);
      }
    });
    EXPECT_TRUE(small.IsRight());
    EXPECT_TRUE(large.IsRight());
  });
}

}  // namespace
}  // namespace innertile::test
