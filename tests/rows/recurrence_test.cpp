// Linear attention: its values, and then its contracts.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>

#include "rows/layers.h"
#include "rows/oracles.h"

namespace innertile::test {
namespace {

void ExpectEveryKindRight(const RecurrenceCase& spec) {
  for (const RecurrenceCase& each : EveryKindOf(spec))
    EXPECT_TRUE(RecurrenceLayer(each).RunsRight());
}

std::vector<uint64_t> BitsOf(RecurrenceLayer& layer, Way way = Way::kMatmul) {
  EXPECT_TRUE(Succeeded(Recur(layer.Start(), way)));
  return layer.ResultBits();
}

void SkipTokens(innertile_linear_attention_problem& p, int64_t tokens) {
  for (innertile_heads_input* input : {&p.q, &p.k, &p.v, &p.log_decay, &p.beta, &p.step})
    Skip(*input, {0, 0, tokens});
  Skip(p.out, {0, 0, tokens});
}

int64_t CountNan(const HeadsArray& array) {
  return std::ranges::count_if(
      array.Bits(), [](uint64_t bits) { return std::isnan(std::bit_cast<double>(bits)); });
}

TEST(Recurrence, TinyAndRaggedDepths) {
  for (const Edge edge : {Edge::kEnd, Edge::kStart}) {
    for (const auto& [depth, value_depth] :
         {std::pair(1, 1), {2, 17}, {15, 4}, {16, 3}, {16, 8}, {17, 33}, {48, 20}, {64, 32}}) {
      ExpectEveryKindRight({.tokens = 3, .depth = depth, .value_depth = value_depth, .edge = edge});
    }
  }
}

TEST(Recurrence, TheDeepest) {
  ExpectEveryKindRight({.depth = 1024, .value_depth = 8});
  EXPECT_TRUE(RecurrenceLayer({.depth = 1023, .value_depth = 70}).RunsRight());
  EXPECT_TRUE(RecurrenceLayer({.tokens = 34, .depth = 3, .value_depth = 1024}).RunsRight());
  EXPECT_TRUE(RecurrenceLayer({.tokens = 1, .depth = 1024, .value_depth = 1024}).RunsRight());
}

TEST(Recurrence, TokensAcrossBlocks) {
  for (const int64_t tokens : {1, 2, 31, 32, 33, 70})
    ExpectEveryKindRight({.tokens = tokens, .depth = 16, .value_depth = 8});
}

TEST(Recurrence, EveryTypeAndLayout) {
  const std::vector<RecurrenceCase> kinds = EveryKindOf({.batches = 2, .heads = 2, .depth = 19});
  // Each array meets each type in each layout, and the kinds take turns.
  for (size_t i = 0; i < 48; ++i) {
    RecurrenceCase spec = kinds[i % 8];
    spec.tokens = i < 24 ? 3 : 17;
    spec.value_depth = i < 24 ? 21 : 16;
    spec.keys = kFloatTypes[i % 3];
    spec.values = kFloatTypes[(i + i / 12) % 3];
    spec.gates = kFloatTypes[(i + 1) % 3];
    spec.out = kFloatTypes[(i + 2 * (i / 12)) % 3];
    spec.order = kOrders[i / 3 % 4];
    spec.state_order = kOrders[i / 12];
    spec.edge = i % 2 == 0 ? Edge::kEnd : Edge::kStart;
    EXPECT_TRUE(RecurrenceLayer(spec).RunsRight()) << "case " << i;
  }
}

TEST(Recurrence, BothOrdersOfKeyHeads) {
  for (const bool cycles : {false, true}) {
    EXPECT_TRUE(
        RecurrenceLayer({.batches = 2, .heads = 6, .key_heads = 2, .cycles_key_heads = cycles})
            .RunsRight());
  }
}

TEST(Recurrence, TakesAScale) {
  for (const float scale : {1.0F, -0.3F, 0.0F})
    EXPECT_TRUE(RecurrenceLayer({.scale = scale}).RunsRight());
}

TEST(Recurrence, OverwritesV) {
  for (const innertile_type type : kFloatTypes) {
    for (const Order order : kOrders) {
      EXPECT_TRUE(RecurrenceLayer({.heads = 2,
                                   .tokens = 35,
                                   .depth = 8,
                                   .value_depth = 19,
                                   .values = type,
                                   .out = type,
                                   .order = order,
                                   .out_is_v = true})
                      .RunsRight());
    }
  }
}

TEST(Recurrence, StartsFromAnotherStateAndLeavesIt) {
  for (const Order from : kOrders) {
    for (const Order to : kOrders) {
      for (const int64_t tokens : {0, 1, 4}) {
        RecurrenceLayer layer({.heads = 2,
                               .tokens = tokens,
                               .state_order = to,
                               .initial_order = from,
                               .has_initial_state = true});
        const std::vector<uint64_t> before = layer.initial.Bits();
        EXPECT_TRUE(layer.RunsRight());
        EXPECT_TRUE(layer.initial.Bits() == before);
      }
    }
  }
}

TEST(Recurrence, StartsFromTheStateItselfByName) {
  RecurrenceLayer layer({});
  const std::vector<uint64_t> expected = BitsOf(layer);
  innertile_linear_attention_problem problem = layer.Start();
  problem.initial_state = layer.states.Input();
  ASSERT_TRUE(Succeeded(Recur(problem)));
  EXPECT_TRUE(layer.ResultBits() == expected);
}

TEST(Recurrence, StoresOnlyTheSnapshotsThatItHasTokensFor) {
  for (const int64_t tokens : {0, 1, 2, 3, 4, 37}) {
    for (int options = 0; options < 16; ++options) {
      EXPECT_TRUE(RecurrenceLayer({.batches = 2,
                                   .tokens = tokens,
                                   .depth = (options & 1) != 0 ? 16 : 7,
                                   .value_depth = 8,
                                   .decay = (options & 2) != 0 ? Decay::kByHead : Decay::kByColumn,
                                   .has_initial_state = (options & 4) != 0,
                                   .snapshots = 3,
                                   .snapshots_go_backwards = (options & 8) != 0})
                      .RunsRight())
          << "options " << options;
    }
  }
}

TEST(Recurrence, LongSequencesKeepABoundThatDoesNotGrow) {
  for (const Decay decay : {Decay::kByHead, Decay::kByColumn}) {
    RecurrenceLayer layer({.tokens = 20000, .depth = 8, .value_depth = 3, .decay = decay});
    EXPECT_TRUE(layer.RunsRight());
    EXPECT_LT(std::ranges::max(ExpectRecurrence(layer.Start()).out, {}, &Bounded::error).error,
              1e-3);
  }
}

TEST(Recurrence, NoTokensLeaveTheState) {
  RecurrenceLayer layer({.tokens = 0});
  layer.initial.Set({0, 0, 1}, 2, 1e-40);
  innertile_linear_attention_problem problem = layer.Start();
  problem.q.data = problem.k.data = problem.v.data = problem.out.data = nullptr;
  for (const Way way : kWays) EXPECT_TRUE(Succeeded(Recur(problem, way)));
  EXPECT_TRUE(layer.states.Bits() == layer.initial.Bits());
}

TEST(RecurrenceBits, DependOnNoThreads) {
  for (const RecurrenceCase& spec :
       {RecurrenceCase{.tokens = 200, .depth = 128, .value_depth = 96},
        {.heads = 5, .tokens = 70, .depth = 100, .value_depth = 41, .decay = Decay::kByColumn}}) {
    RecurrenceLayer layer(spec);
    const std::vector<uint64_t> expected = BitsOf(layer);
    for (const int32_t threads : {2, 5}) {
      for (const Way way : {Way::kMatmul, Way::kParallelFor, Way::kJobAtOnce, Way::kJobInTurn}) {
        innertile_linear_attention_problem problem = layer.Start();
        problem.threads = threads;
        ASSERT_FALSE(PlanOf(problem).ends_with("threads=1")) << PlanOf(problem);
        ASSERT_TRUE(Succeeded(Recur(problem, way)));
        EXPECT_TRUE(layer.ResultBits() == expected) << threads << " threads by " << way;
      }
    }
  }
}

TEST(RecurrenceBits, DependOnNoLayout) {
  for (RecurrenceCase spec : EveryKindOf({.heads = 2, .tokens = 18})) {
    RecurrenceLayer plain(spec);
    const std::vector<uint64_t> expected = BitsOf(plain);
    for (const Order order : kOrders) {
      spec.order = spec.state_order = order;
      spec.has_initial_state = !spec.has_initial_state;
      RecurrenceLayer layer(spec);
      EXPECT_TRUE(BitsOf(layer) == expected) << PlanOf(layer.Start());
    }
  }
}

TEST(RecurrenceBits, DependOnNoOtherHeadOrBatch) {
  for (const RecurrenceCase& spec : EveryKindOf({.batches = 2, .heads = 3, .depth = 20})) {
    RecurrenceLayer layer(spec);
    const std::vector<uint64_t> expected = BitsOf(layer);
    const innertile_linear_attention_problem whole = layer.Start();
    for (int64_t line = 0; line < 6; ++line) {
      innertile_linear_attention_problem p = whole;
      p.batches = p.heads = 1;
      const RowIndex head = {line / 3, line % 3, 0};
      for (auto* input : {&p.q, &p.k, &p.v, &p.log_decay, &p.beta, &p.step}) Skip(*input, head);
      for (auto* output : {&p.out, &p.state}) Skip(*output, head);
      ASSERT_TRUE(Succeeded(Recur(p)));
    }
    EXPECT_TRUE(layer.ResultBits() == expected) << PlanOf(whole);
  }
}

TEST(RecurrenceBits, DependOnNoCuttingOfTokens) {
  for (const int64_t depth : {32, 21}) {
    for (const RecurrenceCase& spec : EveryKindOf({.tokens = 70, .depth = depth})) {
      RecurrenceLayer layer(spec);
      layer.log_decay.Set({0, 0, 40}, 0, -INFINITY);
      const std::vector<uint64_t> expected = BitsOf(layer);
      for (const int64_t cut : {1, 3, 33}) {
        innertile_linear_attention_problem problem = layer.Start();
        for (int64_t done = 0; done < spec.tokens; done += cut) {
          problem.tokens = std::min(cut, spec.tokens - done);
          ASSERT_TRUE(Succeeded(Recur(problem)));
          SkipTokens(problem, problem.tokens);
        }
        EXPECT_TRUE(layer.ResultBits() == expected) << "by " << cut << ": " << PlanOf(problem);
      }
    }
  }
}

TEST(RecurrenceBits, OfASnapshotAreThoseOfFewerTokens) {
  RecurrenceLayer layer({.tokens = 9, .snapshots = 2, .snapshots_go_backwards = true});
  BitsOf(layer);
  const std::vector<uint64_t> slots = layer.states.Bits();
  innertile_linear_attention_problem problem = layer.Start();
  problem.tokens = 7;
  problem.snapshots = 0;
  ASSERT_TRUE(Succeeded(Recur(problem)));
  const std::vector<uint64_t> state = layer.states.Bits();
  const int64_t size = std::ssize(slots) / 3;
  EXPECT_TRUE(std::equal(slots.begin(), slots.begin() + size, state.end() - size));
}

TEST(RecurrenceNan, StaysInItsHeadAndSequence) {
  using Layer = RecurrenceLayer;
  for (const int64_t depth : {16, 5}) {
    for (const Decay decay : {Decay::kByHead, Decay::kByColumn}) {
      for (const auto array :
           {&Layer::q, &Layer::k, &Layer::v, &Layer::log_decay, &Layer::gain, &Layer::initial}) {
        Layer layer({.batches = 2, .heads = 2, .depth = depth, .value_depth = 8, .decay = decay});
        (layer.*array).Set({0, 1, 2}, 0, NAN);
        EXPECT_TRUE(layer.RunsRight());
        EXPECT_GT(CountNan(layer.out), 0);
        EXPECT_LE(CountNan(layer.out), layer.spec.tokens * 8);
      }
    }
  }
}

TEST(RecurrenceNan, IsForgottenByMinusInfinity) {
  for (const int64_t depth : {16, 5}) {
    for (RecurrenceCase spec : EveryKindOf({.tokens = 36, .depth = depth, .value_depth = 8})) {
      if (spec.decay == Decay::kNone) continue;
      for (const int64_t token : {0, 1, 32, 35}) {
        spec.has_initial_state = token % 2 == 0;
        RecurrenceLayer layer(spec);
        layer.initial.Poison({0, 0, 3});
        if (token > 0) layer.v.Poison({0, 0, token - 1});
        for (int64_t i = 0; i < (spec.decay == Decay::kByColumn ? depth : 1); ++i)
          layer.log_decay.Set({0, 0, token}, i, -INFINITY);
        EXPECT_TRUE(layer.RunsRight()) << "at token " << token;
        EXPECT_EQ(CountNan(layer.states), 0);
        EXPECT_EQ(CountNan(layer.initial), depth);
      }
    }
  }
}

TEST(RecurrenceNan, IsForgottenInOneColumn) {
  RecurrenceLayer layer({.decay = Decay::kByColumn});
  layer.initial.Set({0, 0, 3}, 7, NAN);
  layer.log_decay.Set({0, 0, 0}, 7, -INFINITY);
  layer.log_decay.Set({0, 0, 2}, 9, -INFINITY);
  EXPECT_TRUE(layer.RunsRight());
  EXPECT_EQ(CountNan(layer.out), 0);
}

TEST(RecurrenceDenormals, AreFlushedAndTheCallerKeepsItsMode) {
  RecurrenceLayer layer({.tokens = 1, .rule = Rule::kStep});
  for (const RowIndex row : layer.initial.Rows()) {
    for (int64_t i = 0; i < layer.spec.depth; ++i) layer.initial.Set(row, i, 0x1p-120);
  }
  layer.gain.Set({}, 0, 0);
  layer.log_decay.Set({}, 0, -10);
  for (const Way way : {Way::kMatmul, Way::kJobInTurn}) {
    const innertile_linear_attention_problem problem = layer.Start();
    std::fesetround(FE_UPWARD);
    const innertile_status status = Recur(problem, way);
    const volatile float tiny = 0x1p-140F;
    const volatile float doubled = tiny * 2;
    const volatile float rounded = doubled + 1;
    std::fesetround(FE_TONEAREST);
    EXPECT_TRUE(Succeeded(status));
    EXPECT_EQ(std::bit_cast<uint32_t>(float{doubled}), std::bit_cast<uint32_t>(0x1p-139F));
    EXPECT_GT(float{rounded}, 1);
    EXPECT_TRUE(std::ranges::all_of(layer.states.Bits(), [](uint64_t x) { return x << 1 == 0; }));
  }
}

// They are normal once they are f32.
TEST(RecurrenceDenormals, OfF16AreKept) {
  RecurrenceLayer layer(
      {.rule = Rule::kPlain, .scale = 1, .values = INNERTILE_F16, .out = INNERTILE_F16});
  for (const RowIndex row : layer.v.Rows()) {
    for (int64_t i = 0; const double value : layer.v.Row(row)) layer.v.Set(row, i++, value * 1e-5);
  }
  layer.log_decay.Set({}, 0, -INFINITY);
  layer.initial.PoisonAll();
  EXPECT_TRUE(layer.RunsRight());
}

TEST(RecurrenceScratch, DoesNotGrowWithTokensAndServesFewer) {
  RecurrenceCase spec = {.tokens = 40, .depth = 64, .value_depth = 64, .threads = 3};
  const auto size_for = [&](int64_t tokens) {
    RecurrenceLayer layer(spec);
    innertile_linear_attention_problem problem = layer.Start();
    problem.tokens = tokens;
    size_t bytes = 0;
    EXPECT_TRUE(Succeeded(innertile_linear_attention_job_size(&problem, &bytes)));
    return bytes;
  };
  EXPECT_EQ(size_for(40), size_for(1 << 30));
  const GuardedBuffer scratch(size_for(40));
  for (const int64_t tokens : {40, 15, 1}) {
    spec.tokens = tokens;
    RecurrenceLayer layer(spec);
    const std::vector<uint64_t> expected = BitsOf(layer);
    const innertile_linear_attention_problem problem = layer.Start();
    innertile_job* job = nullptr;
    ASSERT_TRUE(Succeeded(
        innertile_linear_attention_job_prepare(&problem, scratch.data(), scratch.size(), &job)));
    innertile_job_work(job);
    EXPECT_TRUE(layer.ResultBits() == expected);
  }
}

}  // namespace
}  // namespace innertile::test
