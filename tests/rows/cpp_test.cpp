// Linear attention and the convolution through innertile.hpp.
#include <gtest/gtest.h>

#include <array>
#include <utility>
#include <vector>

#include "innertile/innertile.hpp"
#include "rows/layers.h"

namespace innertile::test {
namespace {

Heads ViewOf(const HeadsArray& array, RowIndex rows, int64_t columns) {
  return {static_cast<float*>(array.Output().data), rows.batch, rows.head, rows.row, columns};
}

std::string MessageOf(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(CppLinearAttention, GivesTheBitsOfTheCInterfaceAsACallAndAsAJob) {
  for (const RecurrenceCase& spec : EveryKindOf(
           {.batches = 2, .heads = 4, .key_heads = 2, .scale = 0.5F, .has_initial_state = true})) {
    RecurrenceLayer layer(spec);
    ASSERT_TRUE(Succeeded(Recur(layer.Start())));
    const std::vector<uint64_t> expected = layer.ResultBits();

    LinearAttentionOptions options = {.scale = 0.5F,
                                      .initial_state = ViewOf(layer.initial, {2, 4, 16}, 32)};
    if (spec.decay != Decay::kNone) {
      options.log_decay = ViewOf(layer.log_decay, {2, 4, 5}, spec.decay == Decay::kByHead ? 1 : 32);
    }
    if (spec.rule != Rule::kPlain)
      (spec.rule == Rule::kDelta ? options.beta : options.step) = ViewOf(layer.gain, {2, 4, 5}, 1);
    const Heads q = ViewOf(layer.q, {2, 2, 5}, 32);
    const Heads k = ViewOf(layer.k, {2, 2, 5}, 32);
    const Heads v = ViewOf(layer.v, {2, 4, 5}, 16);
    const Heads state = ViewOf(layer.states, {2, 4, 16}, 32);
    const Heads out = ViewOf(layer.out, {2, 4, 5}, 16);
    layer.Start();
    LinearAttention(q, k, v, state, out, options);
    EXPECT_TRUE(layer.ResultBits() == expected);

    layer.Start();
    const LinearAttentionProblem problem(q, k, v, state, out, options);
    std::vector<std::byte> scratch(Job::ScratchSize(problem));
    Job(problem, scratch).Work();
    EXPECT_TRUE(layer.ResultBits() == expected);
  }
}

TEST(CppLinearAttention, NamesASizeThatDisagrees) {
  std::array<float, 40> data = {};
  const Heads k(data.data(), 1, 2, 3, 4);
  const Heads v(data.data(), 1, 2, 3, 5);
  const Heads state(data.data(), 1, 2, 5, 4);
  const auto message = [&](const Heads& kept, const Heads& out,
                           const LinearAttentionOptions& options) {
    return MessageOf([&] { LinearAttention(k, k, v, kept, out, options); });
  };
  EXPECT_EQ(MessageOf([&] { LinearAttention(k, v, v, state, v); }), "k.columns is 5 but must be 4");
  EXPECT_EQ(message(Heads(data.data(), 1, 2, 4, 5), v, {}), "state.rows is 4 but must be 5");
  EXPECT_EQ(message(Heads(std::as_const(data).data(), 1, 2, 5, 4), v, {}),
            "state must be writable");
  EXPECT_EQ(message(state, k, {}), "out.columns is 4 but must be 5");
  EXPECT_EQ(message(state, v, {.log_decay = v}), "log_decay.columns is 5 but must be 4");
  EXPECT_EQ(message(state, v, {.beta = k}), "beta.columns is 4 but must be 1");
  EXPECT_EQ(message(state, v, {.step = Matrix(data.data(), 3, 1)}),
            "step.heads is 1 but must be 2");
  EXPECT_EQ(message(state, v, {.initial_state = v}), "initial_state.rows is 3 but must be 5");
}

TEST(CppCausalConv, TakesMatricesAndRunsAsAJob) {
  const std::array<float, 6> x = {1, 2, 3, 4, 5, 6};
  const std::array<float, 4> w_by_taps = {10, -1, 1, 0};
  const std::array<float, 2> bias = {0.5F, 5};
  const std::array<float, 2> first = {7, 8};
  std::array<float, 2> state = {};
  std::array<float, 6> out = {};
  const Matrix w = Matrix(w_by_taps.data(), 2, 2).Transposed();
  CausalConv(Matrix(x.data(), 3, 2), w, Matrix(out.data(), 3, 2),
             {.state = Matrix(state.data(), 2, 1),
              .bias = bias,
              .activation = INNERTILE_ACTIVATION_RELU,
              .initial_state = Matrix(first.data(), 2, 1)});
  EXPECT_EQ(out, (std::array<float, 6>{71.5F, 0, 13.5F, 3, 35.5F, 1}));
  EXPECT_EQ(state, (std::array<float, 2>{5, 6}));

  const CausalConvProblem batched(Heads(x.data(), 3, 1, 1, 2), w, Heads(out.data(), 3, 1, 1, 2));
  std::vector<std::byte> scratch(Job::ScratchSize(batched));
  Job(batched, scratch).Work();
  EXPECT_EQ(out, (std::array<float, 6>{1, 0, 3, 0, 5, 0}));
}

TEST(CppCausalConv, NamesASizeThatDisagrees) {
  std::array<float, 24> data = {};
  const Matrix x(data.data(), 5, 3);
  const Matrix w(data.data(), 3, 4);
  EXPECT_EQ(MessageOf([&] { CausalConv(x, w.Transposed(), x); }), "w.rows is 4 but must be 3");
  EXPECT_EQ(MessageOf([&] { CausalConv(x, w, w); }), "out.rows is 3 but must be 5");
  EXPECT_EQ(MessageOf([&] { CausalConv(x, w, x, {.state = w}); }),
            "state.columns is 4 but must be 3");
  EXPECT_EQ(MessageOf([&] { CausalConv(x, w, x, {.bias = data}); }),
            "bias.size() is 24 but must be 3");
  EXPECT_EQ(MessageOf([&] { CausalConv(Heads(data.data(), 1, 2, 4, 3), w, x); }),
            "x.heads is 2 but must be 1");
}

}  // namespace
}  // namespace innertile::test
