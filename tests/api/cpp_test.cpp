// The C++ header: what it adds to the C interface is types, sizes, ownership and exceptions.
#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "innertile/innertile.hpp"

namespace innertile {
namespace {

constexpr std::array<float, 6> kA = {1, 2, 3, 4, 5, 6};   // 2×3
constexpr std::array<float, 6> kB = {1, 0, 0, 1, 2, -2};  // 3×2
using Result = std::array<float, 4>;
constexpr Result kProduct = {7, -4, 16, -7};

Matrix<const float> A() { return {kA.data(), 2, 3}; }
Matrix<const float> B() { return {kB.data(), 3, 2}; }
Matrix<float> View(Result& c) { return {c.data(), 2, 2}; }

std::string ErrorOf(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), INNERTILE_INVALID_ARGUMENT);
    return error.what();
  }
  return "no error";
}

TEST(Cpp, MultipliesViews) {
  Result c = {};
  Matmul(A(), B(), View(c));
  EXPECT_EQ(c, kProduct);
  c = {};
  Matmul(B().Transposed(), A().Transposed(), View(c).Transposed());
  EXPECT_EQ(c, kProduct);
  Matmul(Matrix(kA.data(), 2, 2, 3, 2), Matrix(kB.data(), 2, 2), View(c));
  EXPECT_EQ(c, (Result{1, 3, 4, 6}));
}

TEST(Cpp, TakesAGateAndAResidual) {
  Result c = {1, 2, 3, 4};
  const std::array<float, 2> each_row = {2, -1};
  Matmul(A(), B(), View(c), {.gate = Matrix(each_row.data(), 2, 1), .residual = View(c)});
  EXPECT_EQ(c, (Result{15, -6, -13, 11}));
  EXPECT_EQ(ErrorOf([&] { Matmul(A(), B(), View(c), {.gate = A()}); }),
            "gate.columns is 3 but must be 2");

  // Each token goes to the same expert twice, with a weight for each slot.
  const std::array<int32_t, 4> ids = {};
  const std::array<float, 4> weights = {1, 2, 3, 4};
  std::array<float, 8> slots = {};
  MatmulId(A(), Weights(B()), Matrix(ids.data(), 2, 2), Matrix(slots.data(), 4, 2),
           {.gate = Matrix(weights.data(), 4, 1)});
  EXPECT_EQ(slots, (std::array<float, 8>{7, -4, 14, -8, 48, -21, 64, -28}));
}

TEST(Cpp, PassesTheOptions) {
  Result c = {1, 1, 1, 1};
  const std::vector<float> scale = {1, 3};
  const std::array<float, 2> bias = {100, 30};
  Matmul(A(), B(), View(c),
         {.alpha = 2,
          .beta = 5,
          .scale = scale,
          .bias = bias,
          .activation = INNERTILE_ACTIVATION_RELU});
  EXPECT_EQ(c, (Result{119, 11, 137, 0}));
  const innertile_problem problem = Problem(A(), B(), View(c), {.threads = 3, .name = "ffn"});
  EXPECT_EQ(problem.threads, 3);
  EXPECT_STREQ(problem.name, "ffn");
}

template <typename C, typename A, typename B>
C Times(A a, B b) {
  C c = {};
  Matmul(Matrix(&a, 1, 1), Matrix(&b, 1, 1), Matrix(&c, 1, 1));
  return c;
}

TEST(Cpp, KnowsEachElementType) {
  EXPECT_EQ(Times<double>(0.1, 2.0), 0.2);
  EXPECT_EQ(Times<int32_t>(uint8_t{200}, int8_t{-2}), -400);
  EXPECT_EQ(Times<int32_t>(int16_t{-300}, int16_t{300}), -90000);
  EXPECT_EQ(Times<float>(F16{0x4200}, BF16{0x40A0}), 15);
  EXPECT_EQ(Times<F16>(1.5F, 2.0F).bits, 0x4200);
  EXPECT_EQ(Times<BF16>(2.5F, 2.0F).bits, 0x40A0);
}

TEST(Cpp, WeightsMoveAndOutliveTheirSource) {
  std::vector<float> source(kB.begin(), kB.end());
  Weights packed(Matrix(source.data(), 3, 2));
  source.assign(6, 0);
  const Weights weights = std::move(packed);
  EXPECT_EQ(weights.k(), 3);
  EXPECT_EQ(weights.n(), 2);
  Result c = {};
  Matmul(A(), weights, View(c));
  EXPECT_EQ(c, kProduct);
}

TEST(Cpp, APlanRunsOnOtherData) {
  const Plan plan(Problem(Matrix<float>(nullptr, 2, 3), B(), Matrix<float>(nullptr, 2, 2)));
  Result c = {};
  plan.Run(kA.data(), kB.data(), c.data());
  EXPECT_EQ(c, kProduct);
}

TEST(Cpp, AJobRunsOnTheCallersThread) {
  Result c = {};
  const Problem problem(A(), B(), View(c));
  std::vector<std::byte> scratch(Job::ScratchSize(problem));
  const Job job(problem, scratch);
  std::thread([job] { job.Work(); }).join();
  EXPECT_EQ(c, kProduct);
}

TEST(Cpp, SizesThatDisagreeAreNamed) {
  Result c = {};
  EXPECT_EQ(ErrorOf([&] { Matmul(A(), A(), View(c)); }), "a.columns is 3 but must be 2");
  EXPECT_EQ(ErrorOf([&] { Matmul(A(), B(), Matrix(c.data(), 1, 2)); }),
            "c.rows is 1 but must be 2");
  EXPECT_EQ(ErrorOf([&] { Matmul(A(), Weights(B()), Matrix(c.data(), 2, 1)); }),
            "c.columns is 1 but must be 2");
  EXPECT_EQ(ErrorOf([&] { Matmul(A(), B(), View(c), {.scale = kA}); }),
            "scale.size() is 6 but must be 2");
  EXPECT_EQ(ErrorOf([&] { Matmul(A(), B(), View(c), {.bias = kA}); }),
            "bias.size() is 6 but must be 2");
  EXPECT_EQ(c, Result{});
}

TEST(Cpp, TheLibrarysErrorsAreThrown) {
  Result c = {};
  const std::string message = ErrorOf([&] { Matmul(A(), B(), View(c), {.threads = -1}); });
  EXPECT_EQ(message, innertile_last_error());
  EXPECT_NE(message.find("threads"), std::string::npos);
}

}  // namespace
}  // namespace innertile
