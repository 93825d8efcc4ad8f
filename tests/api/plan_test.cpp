// Reusable plans, and the line that shows a plan.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "support/product.h"

namespace innertile::test {
namespace {

using PlanHandle = std::unique_ptr<innertile_plan, decltype(&innertile_plan_free)>;

PlanHandle Create(const innertile_problem& problem) {
  innertile_plan* plan = nullptr;
  EXPECT_TRUE(Succeeded(innertile_plan_create(&problem, &plan)));
  return {plan, innertile_plan_free};
}

innertile_problem WithoutData(innertile_problem problem) {
  problem.a.data = problem.b.data = problem.c.data = nullptr;
  return problem;
}

innertile_status RunOn(const PlanHandle& plan, Product& product) {
  const innertile_problem problem = product.Start();
  return innertile_plan_run(plan.get(), problem.a.data, problem.b.data, problem.c.data);
}

std::string Explain(const innertile_problem& problem) {
  const char* text = "";
  EXPECT_TRUE(Succeeded(innertile_explain(&problem, &text)));
  return text;
}

TEST(Plans, TakeNewDataAtEachRunOnManyThreadsAtOnce) {
  for (const Types& types : KernelTypes()) {
    for (const Shape& shape : {Shape{3, 5, 7}, Shape{70, 90, 300}, Shape{2, 3, 40000}}) {
      const Case spec = {.types = types, .shape = shape, .beta = 2, .threads = 2};
      const PlanHandle plan = Create(WithoutData(Product(spec).Start()));
      OnThreads(3, [&](int i) {
        Case own = spec;
        own.seed = i;
        own.a.misalign = own.c.misalign = i;
        Product product(own);
        ASSERT_TRUE(Succeeded(RunOn(plan, product)));
        EXPECT_TRUE(product.IsRight());
      });
    }
  }
}

TEST(Plans, ReadScaleAndBiasAtEachRun) {
  Product product(WithEpilogue({.shape = {9, 40, 11}, .packed = true}));
  const PlanHandle plan = Create(product.Start());
  for (const double value : {2, -3}) {
    product.scale.Fill(value);
    product.bias.Fill(value + 7);
    ASSERT_TRUE(Succeeded(RunOn(plan, product)));
    EXPECT_TRUE(product.IsRight());
  }
}

TEST(Plans, KeepTheirOwnCopyOfTheBatch) {
  Product product({.shape = {4, 4, 4}, .batch = {3}});
  std::vector<int64_t> numbers = {3, 16};
  innertile_problem problem = product.Start();
  problem.batch_shape = numbers.data();
  problem.a.batch_strides = problem.b.batch_strides = problem.c.batch_strides = &numbers[1];
  const PlanHandle plan = Create(problem);
  std::ranges::fill(numbers, 1);
  ASSERT_TRUE(Succeeded(RunOn(plan, product)));
  EXPECT_TRUE(product.IsRight());
}

TEST(Plans, CheckTheDataOfEachRun) {
  Product product({.shape = {8, 8, 8}, .beta = 1});
  const innertile_problem p = product.Start();
  const PlanHandle plan = Create(p);
  EXPECT_TRUE(Refused(innertile_plan_run(plan.get(), nullptr, p.b.data, p.c.data), "a"));
  EXPECT_TRUE(Refused(innertile_plan_run(plan.get(), p.a.data, nullptr, p.c.data), "b"));
  EXPECT_TRUE(Refused(innertile_plan_run(plan.get(), p.a.data, p.b.data, nullptr), "c"));
  EXPECT_TRUE(Refused(innertile_plan_run(plan.get(), p.c.data, p.b.data, p.c.data), "c"));
  EXPECT_TRUE(Refused(innertile_plan_run(nullptr, p.a.data, p.b.data, p.c.data), "plan"));
  EXPECT_TRUE(product.IsUntouched());
}

TEST(Explanations, AreOneLineAndNeedNoData) {
  for (const Types& types : AllTypes()) {
    for (const bool packed : {false, true}) {
      Product product({.types = types, .shape = {20, 30, 40}, .packed = packed});
      const std::string text = Explain(product.Start());
      EXPECT_FALSE(text.empty());
      EXPECT_EQ(text.find('\n'), std::string::npos) << text;
      EXPECT_EQ(Explain(WithoutData(product.Start())), text);
      EXPECT_TRUE(product.IsUntouched());
    }
  }
}

TEST(Explanations, BelongToTheirThread) {
  Product product({.shape = {20, 30, 40}});
  const innertile_problem problem = product.Start();
  const char* text = nullptr;
  ASSERT_TRUE(Succeeded(innertile_explain(&problem, &text)));
  const std::string before = text;
  OnThreads(1, [&](int) {
    Product other({.types = {INNERTILE_I8, INNERTILE_I8, INNERTILE_I32}, .shape = {1, 300, 40}});
    EXPECT_NE(Explain(other.Start()), before);
  });
  EXPECT_EQ(text, before);
}

}  // namespace
}  // namespace innertile::test
