// A bad argument gives a status and a message that names it, and nothing is written.
#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "rows/layers.h"

namespace innertile::test {
namespace {

using RecurrenceArguments = innertile_linear_attention_problem;

template <typename Layer, typename Problem>
void ExpectRefusedBy(innertile_status (*run)(const Problem&, Way), Layer& layer,
                     std::string_view field, void (*spoil)(Problem&)) {
  for (const Way way : {Way::kMatmul, Way::kJobInTurn}) {
    Problem problem = layer.Start();
    const std::vector<uint64_t> before = layer.ResultBits();
    spoil(problem);
    EXPECT_TRUE(Refused(run(problem, way), field)) << "by " << way;
    EXPECT_TRUE(layer.ResultBits() == before) << field;
  }
}

class BadRecurrence : public testing::Test {
 protected:
  void Expect(std::string_view field, void (*spoil)(RecurrenceArguments&)) {
    ExpectRefusedBy(Recur, layer, field, spoil);
  }

  RecurrenceLayer layer{{.batches = 2,
                         .heads = 6,
                         .key_heads = 2,
                         .depth = 8,
                         .value_depth = 8,
                         .has_initial_state = true,
                         .snapshots = 1}};
};

TEST_F(BadRecurrence, IsOtherwiseValid) { EXPECT_TRUE(layer.RunsRight()); }

TEST_F(BadRecurrence, Sizes) {
  EXPECT_TRUE(Refused(innertile_linear_attention(nullptr), "problem"));
  Expect("size", [](auto& p) { p.size = 8; });
  Expect("batches", [](auto& p) { p.batches = -1; });
  Expect("heads", [](auto& p) { p.heads = -1; });
  Expect("tokens", [](auto& p) { p.tokens = INT64_MAX; });
  Expect("depth", [](auto& p) { p.depth = 0; });
  Expect("depth", [](auto& p) { p.depth = 1025; });
  Expect("value_depth", [](auto& p) { p.value_depth = 1025; });
  Expect("key_heads", [](auto& p) { p.key_heads = 4; });
  Expect("snapshots", [](auto& p) { p.snapshots = -1; });
  Expect("threads", [](auto& p) { p.threads = -1; });
  Expect("k.row_stride", [](auto& p) { p.k.row_stride = INT64_MAX; });
  Expect("snapshot_stride", [](auto& p) { p.snapshot_stride = INT64_MIN; });
}

TEST_F(BadRecurrence, TypesAndNumbers) {
  Expect("q.type", [](auto& p) { p.q.type = INNERTILE_Q8_0; });
  Expect("k.type", [](auto& p) { p.k.type = INNERTILE_I8; });
  Expect("v.type", [](auto& p) { p.v.type = 0; });
  Expect("log_decay.type", [](auto& p) { p.log_decay.type = INNERTILE_F64; });
  Expect("beta.type", [](auto& p) { p.beta.type = INNERTILE_U8; });
  Expect("out.type", [](auto& p) { p.out.type = INNERTILE_F64; });
  Expect("state.type", [](auto& p) { p.state.type = INNERTILE_F16; });
  Expect("initial_state.type", [](auto& p) { p.initial_state.type = INNERTILE_BF16; });
  Expect("scale", [](auto& p) { p.scale = INFINITY; });
  Expect("step", [](auto& p) { p.step = p.beta; });
}

TEST_F(BadRecurrence, Addresses) {
  Expect("q.data", [](auto& p) { p.q.data = nullptr; });
  Expect("k.data", [](auto& p) { p.k.data = nullptr; });
  Expect("v.data", [](auto& p) { p.v.data = nullptr; });
  Expect("out.data", [](auto& p) { p.out.data = nullptr; });
  Expect("state.data", [](auto& p) { p.state.data = nullptr; });
  Expect("out.head_stride", [](auto& p) { p.out.head_stride = 0; });
  Expect("state.batch_stride", [](auto& p) { p.state.batch_stride = 0; });
  Expect("snapshot_stride", [](auto& p) { p.snapshot_stride = 0; });
  Expect("snapshot_stride", [](auto& p) { p.snapshot_stride = 8; });
  Expect("q.data", [](auto& p) { p.q.data = p.out.data; });
  Expect("beta.data", [](auto& p) { p.beta.data = p.out.data; });
  Expect("v.data", [](auto& p) { p.v.data = static_cast<float*>(p.out.data) + 1; });
  Expect("k.data", [](auto& p) { p.k.data = p.state.data; });
  Expect("state.data", [](auto& p) { p.out.data = p.state.data; });
  Expect("initial_state.data", [](auto& p) { p.initial_state.data = p.out.data; });
  Expect("initial_state.data",
         [](auto& p) { p.initial_state.data = static_cast<float*>(p.state.data) + 1; });
  Expect("log_decay.data",
         [](auto& p) { p.log_decay.data = static_cast<float*>(p.state.data) + p.snapshot_stride; });
}

TEST_F(BadRecurrence, Scratch) {
  const RecurrenceArguments problem = layer.Start();
  const GuardedBuffer scratch(256);
  innertile_job* job = nullptr;
  const auto prepare = [&](const void* data, size_t bytes) {
    return innertile_linear_attention_job_prepare(&problem, const_cast<void*>(data), bytes, &job);
  };
  EXPECT_TRUE(Refused(prepare(scratch.data(), scratch.size()), "bytes"));
  for (const void* data : std::array<const void*, 4>{problem.k.data, problem.initial_state.data,
                                                     problem.out.data, problem.state.data}) {
    EXPECT_TRUE(Refused(prepare(data, SIZE_MAX), "scratch"));
  }
  EXPECT_EQ(job, nullptr);
  EXPECT_TRUE(layer.out.IsAllPoison());
  EXPECT_TRUE(layer.states.IsAllPoison());
}

TEST(BadConvolution, NamesEachArgument) {
  ConvolutionLayer layer({.batches = 2, .has_initial_state = true});
  ASSERT_TRUE(layer.RunsRight());
  const auto expect = [&](std::string_view field, void (*spoil)(innertile_causal_conv_problem&)) {
    ExpectRefusedBy(Convolve, layer, field, spoil);
  };
  EXPECT_TRUE(Refused(innertile_causal_conv(nullptr), "problem"));
  expect("size", [](auto& p) { p.size = 8; });
  expect("batches", [](auto& p) { p.batches = -1; });
  expect("tokens", [](auto& p) { p.tokens = -1; });
  expect("channels", [](auto& p) { p.channels = INT64_MAX; });
  expect("taps", [](auto& p) { p.taps = 0; });
  expect("taps", [](auto& p) { p.taps = 17; });
  expect("threads", [](auto& p) { p.threads = -1; });
  expect("activation", [](auto& p) { p.activation = INNERTILE_ACTIVATION_SILU + 1; });
  expect("x.type", [](auto& p) { p.x.type = INNERTILE_I8; });
  expect("w.type", [](auto& p) { p.w.type = INNERTILE_Q4_0; });
  expect("bias.type", [](auto& p) { p.bias.type = 0; });
  expect("out.type", [](auto& p) { p.out.type = INNERTILE_F64; });
  expect("state.type", [](auto& p) { p.state.type = INNERTILE_F16; });
  expect("initial_state.type", [](auto& p) { p.initial_state.type = INNERTILE_F16; });
  expect("x.data", [](auto& p) { p.x.data = nullptr; });
  expect("w.data", [](auto& p) { p.w.data = nullptr; });
  expect("out.data", [](auto& p) { p.out.data = nullptr; });
  expect("out.row_stride", [](auto& p) { p.out.row_stride = 0; });
  expect("state.column_stride", [](auto& p) { p.state.column_stride = 0; });
  expect("x.data", [](auto& p) { p.x.data = static_cast<float*>(p.out.data) + 1; });
  expect("bias.data", [](auto& p) { p.bias.data = p.out.data; });
  expect("w.data", [](auto& p) { p.w.data = p.state.data; });
  expect("state.data", [](auto& p) { p.state.data = p.out.data; });
  expect("initial_state.data",
         [](auto& p) { p.initial_state.data = static_cast<float*>(p.state.data) + 1; });
}

TEST(BadRowSteps, NameEachArgument) {
  const HeadsArray x(INNERTILE_F32, {1, 1, 3}, 6, Order::kByHeads, Edge::kEnd);
  HeadsArray out(INNERTILE_F32, {1, 1, 3}, 6, Order::kByHeads, Edge::kEnd);
  const auto run = [&](void (*spoil)(innertile_rows_problem&, innertile_row_step&)) {
    std::array<innertile_row_step, 16> steps;
    steps.fill({.operation = INNERTILE_ROW_ADD, .operand = x.Input(), .weight = x.Input()});
    innertile_rows_problem problem = innertile_rows_problem_init();
    problem.rows = 3;
    problem.columns = 6;
    problem.x = x.Input();
    problem.out = out.Output();
    problem.steps = steps.data();
    problem.step_count = steps.size();
    spoil(problem, steps[2]);
    // The NaN of x must not look like an untouched result.
    std::ranges::fill(x.Bytes(), std::byte{0});
    out.PoisonAll();
    return innertile_rows(&problem);
  };
  ASSERT_TRUE(Succeeded(run([](auto&, auto&) {})));
  const auto expect = [&](std::string_view field,
                          void (*spoil)(innertile_rows_problem&, innertile_row_step&)) {
    EXPECT_TRUE(Refused(run(spoil), field));
    EXPECT_TRUE(out.IsAllPoison()) << field;
  };
  EXPECT_TRUE(Refused(innertile_rows(nullptr), "problem"));
  expect("size", [](auto& p, auto&) { p.size = 8; });
  expect("rows", [](auto& p, auto&) { p.rows = -1; });
  expect("columns", [](auto& p, auto&) { p.columns = INT64_MAX; });
  expect("threads", [](auto& p, auto&) { p.threads = -1; });
  expect("step_count", [](auto& p, auto&) { p.step_count = -1; });
  expect("step_count", [](auto& p, auto&) { p.step_count = 17; });
  expect("steps", [](auto& p, auto&) { p.steps = nullptr; });
  expect("x.type", [](auto& p, auto&) { p.x.type = INNERTILE_I32; });
  expect("out.type", [](auto& p, auto&) { p.out.type = INNERTILE_Q8_0; });
  expect("x.data", [](auto& p, auto&) { p.x.data = nullptr; });
  expect("out.data", [](auto& p, auto&) { p.out.data = nullptr; });
  expect("out.row_stride", [](auto& p, auto&) { p.out.row_stride = 0; });
  expect("x.data", [](auto& p, auto&) { p.x = {p.out.data, INNERTILE_F32, 0, 0, 1, 3}; });
  expect("steps[2].operation", [](auto&, auto& step) { step.operation = 0; });
  expect("steps[2].operation", [](auto&, auto& step) { step.operation = 1000; });
  expect("steps[2].columns", [](auto&, auto& step) {
    step = {.operation = INNERTILE_ROW_ROTATE_PAIRS, .columns = 3, .operand = step.operand};
  });
  expect("steps[2].columns", [](auto&, auto& step) {
    step = {.operation = INNERTILE_ROW_ROTATE_HALVES, .columns = 8, .operand = step.operand};
  });
  expect("steps[2].weight", [](auto&, auto& step) { step.operation = INNERTILE_ROW_MULTIPLY; });
  expect("steps[2].weight", [](auto&, auto& step) { step.weight.type = INNERTILE_F16; });
  expect("operand.type", [](auto&, auto& step) { step.operand.type = 0; });
  expect("operand.data", [](auto&, auto& step) { step.operand.data = nullptr; });
  expect("operand.data",
         [](auto& p, auto& step) { step.operand = {p.out.data, INNERTILE_F32, 0, 0, 0, 1}; });
  expect("weight.data", [](auto& p, auto& step) { step.weight.data = p.out.data; });
}

}  // namespace
}  // namespace innertile::test
