// A bad argument gives a status and a message that names it, and nothing is written.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/choices.h"
#include "support/product.h"

namespace innertile::test {
namespace {

using Spoiler = std::function<void(innertile_problem&)>;

constexpr Types kIntegers = {INNERTILE_I8, INNERTILE_I8, INNERTILE_I32};

void ExpectRefused(std::string_view field, const Spoiler& spoil, Case spec = {}) {
  spec.shape = {5, 6, 7};
  Product product(spec);
  for (const Way way : {Way::kMatmul, Way::kPlan, Way::kJobInTurn}) {
    innertile_problem problem = product.Start();
    spoil(problem);
    EXPECT_TRUE(Refused(Multiply(problem, way), field)) << "by " << way;
    EXPECT_TRUE(product.IsUntouched()) << field;
  }
}

TEST(BadProblem, Size) {
  ExpectRefused("size", [](auto& p) { p.size = 0; });
  ExpectRefused("size", [](auto& p) { p.size = 16; });
}

TEST(BadProblem, NegativeCounts) {
  ExpectRefused("m", [](auto& p) { p.m = -1; });
  ExpectRefused("n", [](auto& p) { p.n = INT64_MIN; });
  ExpectRefused("k", [](auto& p) { p.k = -7; });
  ExpectRefused("threads", [](auto& p) { p.threads = -1; });
}

TEST(BadProblem, MissingData) {
  ExpectRefused("a.data", [](auto& p) { p.a.data = nullptr; });
  ExpectRefused("b.data", [](auto& p) { p.b.data = nullptr; });
  ExpectRefused("c.data", [](auto& p) { p.c.data = nullptr; });
}

TEST(BadProblem, F8AnywhereButInB) {
  ExpectRefused("a.type", [](auto& p) { p.a.type = INNERTILE_F8_E4M3; });
  ExpectRefused("c.type", [](auto& p) { p.c.type = INNERTILE_F8_E4M3; });
}

TEST(BadProblem, UnknownTypes) {
  for (const innertile_type type : {0, -1, 100, 1000}) {
    ExpectRefused("a.type", [=](auto& p) { p.a.type = type; });
    ExpectRefused("b.type", [=](auto& p) { p.b.type = type; });
    ExpectRefused("c.type", [=](auto& p) { p.c.type = type; });
  }
}

TEST(BadProblem, EveryCombinationOutsideTheTable) {
  const std::vector<Types> table = AllTypes();
  for (int i = 0; i < 8 * 8 * 8; ++i) {
    const Types types = {1 + (i / 64), 1 + (i / 8 % 8), 1 + (i % 8)};
    const auto same = [&](const Types& t) {
      return t.a == types.a && t.b == types.b && t.c == types.c;
    };
    if (std::ranges::any_of(table, same)) continue;
    Product product({.types = types, .shape = {2, 3, 4}});
    ASSERT_TRUE(Refused(Multiply(product.Start()), "type")) << types;
    ASSERT_TRUE(product.IsUntouched());
  }
}

TEST(BadProblem, ElementsOfCThatOverlap) {
  ExpectRefused("c.row_stride", [](auto& p) { p.c.row_stride = 0; });
  ExpectRefused("c.row_stride", [](auto& p) { p.c.row_stride = 5; });
  ExpectRefused("c.column_stride", [](auto& p) { p.c.column_stride = 0; });
  static constexpr int64_t kOneRow = 6;
  ExpectRefused("c.batch_strides", [](auto& p) { p.c.batch_strides = nullptr; }, {.batch = {2}});
  ExpectRefused("c.batch_strides", [](auto& p) { p.c.batch_strides = &kOneRow; }, {.batch = {2}});
}

TEST(BadProblem, OffsetsThatOverflow) {
  ExpectRefused("a.row_stride", [](auto& p) { p.a.row_stride = INT64_MAX / 2; });
  ExpectRefused("b.column_stride", [](auto& p) { p.b.column_stride = INT64_MIN; });
  ExpectRefused("c.row_stride", [](auto& p) { p.c.row_stride = int64_t{1} << 60; });
}

// Under UBSan, this also shows that nothing overflows on the way.
TEST(AnyNumbers, GetAPlanOrARefusal) {
  Choices choose(1);
  const auto size = [&] {
    const int64_t power = int64_t{1} << choose.Between(0, choose.OneOf(std::array{3, 20, 50, 62}));
    return power + choose.Between(-1, 1);
  };
  const auto stride = [&](int64_t dense) {
    return choose.OneIn(3) ? choose.OneOf(std::array{size(), -size(), INT64_MIN, INT64_MAX})
                           : dense;
  };
  int planned = 0;
  for (int i = 0; i < 3000; ++i) {
    const Types types = choose.OneOf(KernelTypes());
    innertile_problem p = innertile_problem_init();
    p.m = size();
    p.n = size();
    p.k = size();
    const std::array batch = {size(), stride(0), stride(0), stride(size())};
    p.a = {nullptr, types.a, stride(p.k), stride(1), &batch[1]};
    p.b = {nullptr, types.b, stride(p.n), stride(1), &batch[2]};
    p.c = {nullptr, types.c, stride(p.n), stride(1), &batch[3]};
    p.batch_rank = choose.OneIn(3) ? 1 : 0;
    p.batch_shape = batch.data();
    size_t bytes = 0;
    const innertile_status status = innertile_job_size(&p, &bytes);
    ASSERT_TRUE(status == INNERTILE_INVALID_ARGUMENT || Succeeded(status))
        << innertile_last_error();
    ASSERT_LT(bytes, size_t{innertile_num_threads() + 8U} << 24) << Shape{p.m, p.n, p.k};
    planned += status == INNERTILE_OK ? 1 : 0;
  }
  EXPECT_GT(planned, 300);
}

TEST(BadProblem, Epilogue) {
  ExpectRefused("activation", [](auto& p) { p.activation = -1; });
  ExpectRefused("activation", [](auto& p) { p.activation = INNERTILE_ACTIVATION_SILU + 1; });
  ExpectRefused("activation", [](auto& p) { p.activation = INNERTILE_ACTIVATION_GELU; },
                {.types = kIntegers});
  for (const double value : {0.5, std::nan(""), HUGE_VAL}) {
    ExpectRefused("alpha", [=](auto& p) { p.alpha = value; }, {.types = kIntegers});
    ExpectRefused("beta", [=](auto& p) { p.beta = value; }, {.types = kIntegers});
  }
}

TEST(BadProblem, Batch) {
  static constexpr int64_t kNegative = -2;
  ExpectRefused("batch_rank", [](auto& p) { p.batch_rank = -1; });
  ExpectRefused("batch_rank", [](auto&) {}, {.batch = std::vector<int64_t>(9, 1)});
  ExpectRefused("batch_shape", [](auto& p) { p.batch_shape = nullptr; }, {.batch = {2}});
  ExpectRefused("batch_shape", [](auto& p) { p.batch_shape = &kNegative; }, {.batch = {2}});
}

TEST(BadProblem, WeightsThatDoNotFit) {
  static constexpr std::array<int64_t, 2> kSteps = {2, -1};
  ExpectRefused("k", [](auto& p) { p.k = 6; }, {.packed = true});
  ExpectRefused("n", [](auto& p) { p.n = 5; }, {.packed = true});
  ExpectRefused("a.type", [](auto& p) { p.a.type = INNERTILE_I8; }, {.packed = true});
  for (const int64_t& step : kSteps) {
    ExpectRefused("b.batch_strides", [&](auto& p) { p.b.batch_strides = &step; },
                  {.batch = {2}, .packed = true});
  }
}

TEST(BadPacking, NamesTheField) {
  const Product product({.shape = {1, 6, 7}});
  const GuardedBuffer memory(16);
  const auto expect_refused = [&](std::string_view field, const auto& spoil) {
    innertile_packing packing = product.Packing();
    spoil(packing);
    innertile_weights* weights = nullptr;
    EXPECT_TRUE(Refused(innertile_pack(&packing, &weights), field));
    EXPECT_EQ(weights, nullptr) << field;
  };
  static constexpr std::array<float, 6> kScale = {};
  expect_refused("size", [](auto& p) { p.size = 0; });
  expect_refused("k", [](auto& p) { p.k = -1; });
  expect_refused("n", [](auto& p) { p.n = -1; });
  expect_refused("matrices", [](auto& p) { p.matrices = -1; });
  expect_refused("threads", [](auto& p) { p.threads = -1; });
  expect_refused("b.data", [](auto& p) { p.b.data = nullptr; });
  expect_refused("b.type", [](auto& p) { p.b.type = 0; });
  expect_refused("b.type", [](auto& p) { p.b.type = INNERTILE_I32; });
  expect_refused("scale", [](auto& p) { p.scale = kScale.data(); });
  expect_refused("memory_size", [&](auto& p) {
    p.memory = memory.data();
    p.memory_size = memory.size();
  });
  EXPECT_EQ(std::count(memory.data(), memory.data() + memory.size(), kPoison), memory.size());
}

TEST(BadPacking, ASizeThatOverflows) {
  const Product product({.b = {.row_sign = 0, .column_sign = 0}});
  innertile_packing packing = product.Packing();
  packing.k = packing.n = int64_t{1} << 40;
  size_t bytes = 0;
  EXPECT_NE(innertile_packed_size(&packing, &bytes), INNERTILE_OK) << bytes;
}

TEST(BadUnpacking, NamesTheArgument) {
  const PackedWeights weights = Pack(Product({.shape = {1, 6, 7}}).Packing());
  const GuardedBuffer out((sizeof(float) * 6 * 7) - 1);
  EXPECT_TRUE(Refused(innertile_unpack(weights.get(), out.data(), out.size(), nullptr), "bytes"));
  EXPECT_TRUE(Refused(innertile_unpack(weights.get(), nullptr, 1000, nullptr), "data"));
  EXPECT_TRUE(Refused(innertile_unpack(nullptr, out.data(), out.size(), nullptr), "weights"));
  EXPECT_EQ(std::count(out.data(), out.data() + out.size(), kPoison), out.size());
}

TEST(NullPointers, AreRefusedByName) {
  Product product({.shape = {5, 6, 7}});
  const innertile_problem problem = product.Start();
  const innertile_packing packing = product.Packing();
  const GuardedBuffer scratch(size_t{1} << 20);
  size_t bytes = 0;
  const char* text = nullptr;
  innertile_plan* plan = nullptr;
  innertile_job* job = nullptr;
  innertile_weights* weights = nullptr;
  EXPECT_TRUE(Refused(innertile_matmul(nullptr), "problem"));
  EXPECT_TRUE(Refused(innertile_explain(&problem, nullptr), "text"));
  EXPECT_TRUE(Refused(innertile_explain(nullptr, &text), "problem"));
  EXPECT_TRUE(Refused(innertile_plan_create(&problem, nullptr), "plan"));
  EXPECT_TRUE(Refused(innertile_plan_create(nullptr, &plan), "problem"));
  EXPECT_TRUE(Refused(innertile_job_size(&problem, nullptr), "bytes"));
  EXPECT_TRUE(Refused(innertile_job_size(nullptr, &bytes), "problem"));
  EXPECT_TRUE(
      Refused(innertile_job_prepare(&problem, scratch.data(), scratch.size(), nullptr), "job"));
  EXPECT_TRUE(
      Refused(innertile_job_prepare(nullptr, scratch.data(), scratch.size(), &job), "problem"));
  EXPECT_TRUE(Refused(innertile_packed_size(&packing, nullptr), "bytes"));
  EXPECT_TRUE(Refused(innertile_packed_size(nullptr, &bytes), "packing"));
  EXPECT_TRUE(Refused(innertile_pack(&packing, nullptr), "weights"));
  EXPECT_TRUE(Refused(innertile_pack(nullptr, &weights), "packing"));
  innertile_plan_free(nullptr);
  innertile_weights_free(nullptr);
}

TEST(LastError, LastsUntilTheSameThreadFailsAgain) {
  ASSERT_NE(innertile_matmul(nullptr), INNERTILE_OK);
  const char* message = innertile_last_error();
  const std::string copy = message;
  OnThreads(1, [](int) { EXPECT_TRUE(Refused(innertile_set_num_threads(-1), "threads")); });
  ASSERT_TRUE(Verify({.shape = {5, 6, 7}}));
  EXPECT_EQ(message, copy);
  EXPECT_EQ(innertile_last_error(), copy);
}

}  // namespace
}  // namespace innertile::test
