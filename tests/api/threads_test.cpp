// Threads change neither which outputs are written nor their bits.
#include <gtest/gtest.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "support/product.h"

namespace innertile::test {
namespace {

void ExpectSameBitsOn(const std::vector<int32_t>& thread_counts, Case spec) {
  spec.values = Values::kRandom;
  spec.threads = 1;
  Product product(spec);
  const Bytes alone = product.ResultBits();
  for (const int32_t threads : thread_counts) {
    product.spec.threads = threads;
    ASSERT_TRUE(SameBits(product.ResultBits(), alone)) << product.spec;
  }
}

// A chunk that is lost leaves C as it was, and one that is doubled adds twice.
TEST(Threads, WriteEachOutputOnce) {
  for (const Shape& shape : {Shape{500, 16, 256}, Shape{130, 64, 256}, Shape{1, 64, 8192}}) {
    Product product({.shape = shape, .beta = 1, .threads = 1});
    const Bytes expected = product.ResultBits();
    ASSERT_TRUE(product.IsRight());
    for (product.spec.threads = 2; product.spec.threads <= 64; ++product.spec.threads) {
      ASSERT_TRUE(SameBits(product.ResultBits(), expected)) << product.spec;
    }
  }
}

TEST(Threads, KeepTheBitsOfF32) {
  ExpectSameBitsOn({2, 3, 4, 5, 6, 7, 8}, {.shape = {1, 444, 56}});
  ExpectSameBitsOn({2, 3, 8}, {.shape = {300, 300, 5000}});
}

TEST(Threads, KeepTheBitsOfEveryKindOfPlan) {
  for (const Types& types : {Types{INNERTILE_F32, INNERTILE_F32, INNERTILE_F32},
                             Types{INNERTILE_F64, INNERTILE_F64, INNERTILE_F64},
                             Types{INNERTILE_F16, INNERTILE_F16, INNERTILE_F32},
                             Types{INNERTILE_BF16, INNERTILE_BF16, INNERTILE_F32},
                             Types{INNERTILE_I8, INNERTILE_I8, INNERTILE_F32}}) {
    for (const Shape& shape : {Shape{61, 90, 2100}, Shape{1, 500, 1100}, Shape{500, 2, 1100},
                               Shape{1, 1, 300007}, Shape{9, 11, 30011}}) {
      for (const int bits : {0, 2, 5}) {
        Case spec = WithEpilogue({.types = types, .shape = shape, .packed = bits == 5});
        spec.alpha = 0.1;
        spec.activation = INNERTILE_ACTIVATION_NONE;
        ExpectSameBitsOn({2, 7, 64}, WithTransposes(spec, bits));
      }
    }
  }
}

TEST(Threads, KeepTheBitsOfABatch) {
  ExpectSameBitsOn({2, 3, 5, 16, 64}, {.shape = {9, 20, 3000}, .batch = {5}});
}

TEST(Threads, CallersAtOnceGetWhatTheyGetAlone) {
  constexpr int kCallers = 8;
  Product owner({.shape = {1, 150, 200}, .packed = true, .values = Values::kRandom});
  const innertile_weights* shared = owner.Start().weights;
  const std::vector<Types> types = KernelTypes();
  std::vector<std::unique_ptr<Product>> products;
  for (int i = 0; i < kCallers; ++i) {
    const bool shares = i % 2 == 0;
    const Case spec = {.types = shares ? Types{} : types[i - 1],
                       .shape = {1 + (17 * i), shares ? 150 : 31 * i, 200},
                       .threads = i % 4,
                       .values = Values::kRandom};
    products.push_back(std::make_unique<Product>(WithTransposes(spec, i)));
  }
  const auto run = [&](int i) {
    innertile_problem problem = products[i]->Start();
    if (i % 2 == 0) problem.weights = shared;
    EXPECT_TRUE(Succeeded(Multiply(problem)));
    return products[i]->c.Bits();
  };
  std::vector<Bytes> alone(kCallers);
  for (int i = 0; i < kCallers; ++i) alone[i] = run(i);
  OnThreads(kCallers, [&](int i) {
    for (int round = 0; round < 20; ++round) {
      ASSERT_TRUE(SameBits(run(i), alone[i])) << products[i]->spec;
    }
  });
}

TEST(Threads, TheDefaultCountCanChangeDuringProducts) {
  const int32_t original = innertile_num_threads();
  std::atomic<int> changes = 0;
  OnThreads(3, [&](int) {
    Product product({.shape = {100, 100, 200}});
    for (int round = 0; round < 5; ++round) {
      EXPECT_TRUE(Succeeded(innertile_set_num_threads(1 + (changes++ % 6))));
      EXPECT_TRUE(product.Verify());
    }
  });
  ASSERT_TRUE(Succeeded(innertile_set_num_threads(5)));
  EXPECT_EQ(innertile_num_threads(), 5);
  EXPECT_TRUE(Refused(innertile_set_num_threads(-1), "threads"));
  EXPECT_EQ(innertile_num_threads(), 5);
  ASSERT_TRUE(Succeeded(innertile_set_num_threads(0)));
  EXPECT_EQ(innertile_num_threads(), original);
}

}  // namespace
}  // namespace innertile::test
