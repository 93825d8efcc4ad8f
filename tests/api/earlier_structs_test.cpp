// A program that was compiled against an earlier header passes shorter structs.
#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "support/guarded_buffer.h"
#include "support/product.h"

namespace innertile::test {
namespace {

// The sizes that the structs had in releases. They are numbers, so that they cannot move.
constexpr std::array<size_t, 2> kProblemSizes = {264, 296};
constexpr size_t kRoutingSize = 72;

// Holds the first bytes of a struct, and a guard page after them.
template <typename Struct>
class Shortened {
 public:
  Shortened(Struct whole, size_t size) : buffer_(static_cast<int64_t>(size)) {
    whole.size = size;
    std::memcpy(buffer_.data(), &whole, size);
  }
  [[nodiscard]] const Struct* get() const {
    return reinterpret_cast<const Struct*>(buffer_.data());
  }

 private:
  GuardedBuffer buffer_;
};

TEST(EarlierStructs, AProblemRunsInEveryWay) {
  for (const size_t size : kProblemSizes) {
    Product product(WithEpilogue({.shape = {5, 6, 7}}));
    const Shortened problem(product.Start(), size);
    EXPECT_TRUE(Succeeded(innertile_matmul(problem.get())));
    EXPECT_TRUE(product.IsRight());

    const innertile_problem whole = product.Start();
    innertile_plan* plan = nullptr;
    ASSERT_TRUE(Succeeded(innertile_plan_create(problem.get(), &plan)));
    EXPECT_TRUE(Succeeded(innertile_plan_run(plan, whole.a.data, whole.b.data, whole.c.data)));
    innertile_plan_free(plan);
    EXPECT_TRUE(product.IsRight());

    product.Start();
    size_t bytes = 0;
    ASSERT_TRUE(Succeeded(innertile_job_size(problem.get(), &bytes)));
    const GuardedBuffer scratch(static_cast<int64_t>(bytes));
    innertile_job* job = nullptr;
    ASSERT_TRUE(Succeeded(innertile_job_prepare(problem.get(), scratch.data(), bytes, &job)));
    innertile_job_work(job);
    EXPECT_TRUE(product.IsRight());
  }
}

TEST(EarlierStructs, ARoutingRuns) {
  Product product({.shape = {3, 6, 7}, .packed = true});
  const std::array<int32_t, 3> ids = {};
  const Shortened routing(
      innertile_routing{.ids = ids.data(), .used = 1, .id_token_stride = 1, .a_slots = 1},
      kRoutingSize);
  innertile_problem problem = product.Start();
  problem.routing = routing.get();
  EXPECT_TRUE(Succeeded(innertile_matmul(&problem)));
  EXPECT_TRUE(product.IsRight());
}

}  // namespace
}  // namespace innertile::test
